# shellcheck shell=dash
# In the small guest: make a cached volume, install a system on it, and write files until the power goes.
# shellcheck source=/dev/null
. /settings

# Print the device that is to be the member on drive $1, partitioning the drive first if asked to.
member() {
  disk=$(readlink -f "/dev/disk/$1")
  case " $PARTITIONED " in
    *" $1 "*)
      printf 'label: gpt\nstart=1MiB, size=32MiB, type=uefi\ntype=linux\n' | sfdisk -q "$disk" >&2
      wait_for "${disk}p2"
      mkfs.fat "${disk}p1" >/dev/null
      echo "${disk}p2"
      ;;
    *) echo "$disk" ;;
  esac
}

cache=$(member cache)
backing=$(member backing)
make-bcache --bucket 128k --block "$BLOCK_SIZE" -o "$DATA_OFFSET" -C "$cache" -B "$backing" >/dev/null
echo "$cache" >/sys/fs/bcache/register
echo "$backing" >/sys/fs/bcache/register
wait_for /sys/block/bcache0/bcache/cache
wait_for /dev/bcache0
volume=/sys/block/bcache0/bcache
printf demo >$volume/label
for tunable in sequential_cutoff cache/congested_read_threshold_us cache/congested_write_threshold_us; do
  echo 0 >"$volume/$tunable"
done

sfdisk -q /dev/bcache0 <<TABLE
label: gpt
start=1MiB, size=96MiB, type=uefi, uuid=$ESP_GUID
type=linux
TABLE
wait_for /dev/bcache0p2
mkfs.fat /dev/bcache0p1 >/dev/null
mke2fs -q -t ext4 -b 4096 -L demo-root -E nodiscard /dev/bcache0p2
echo "demo: made a bcache volume with a GPT, an ESP and an ext4 root"

# Holding writeback back makes sure that the cut finds data that only the cache has.
echo "$MODE" >$volume/cache_mode
echo 0 >$volume/writeback_running

mount -t ext4 -o noinit_itable /dev/bcache0p2 /mnt
cp -a /payload/root/. /mnt
mkdir -p /mnt/boot/efi /mnt/data /mnt/dev /mnt/proc /mnt/sys /mnt/tmp
mount -t vfat /dev/bcache0p1 /mnt/boot/efi
cp -r /payload/esp/. /mnt/boot/efi
# Loaders do not replay ext4's journal, so empty it.
umount /mnt/boot/efi /mnt
mount -t ext4 -o noinit_itable /dev/bcache0p2 /mnt
echo "demo: installed $LOADER, Linux $(uname -r) and an initramfs in $MODE mode"

while :; do
  dd if=/dev/urandom of=/mnt/scratch bs=4k count=64 oflag=direct conv=notrunc 2>/dev/null
done &

# A file is named after its checksum only once it is durable, and announced only once the name is.
cd /mnt/data || exit
size=0
while :; do
  size=$(((size + 37) % 200 + 1))
  dd if=/dev/urandom of=../unfinished bs=1k count=$size conv=fsync 2>/dev/null
  sum=$(sha256sum <../unfinished)
  mv ../unfinished "${sum%% *}"
  sync .
  echo "fsynced ${sum%% *}"
done
