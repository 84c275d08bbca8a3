#!/bin/sh
# shellcheck disable=SC2154
# An nbdkit plugin that takes one request at a time, and seeks unless that is near the end of the last.
# Its settings are image=FILE, and the seconds of a seek as read= and write=. nbdkit sets $tmpdir.

# Half a track, which the drive has in its buffer or is about to pass.
near=524288
volume_start=524288

# seek DIRECTION COUNT OFFSET
seek() {
  # The service reads the superblock between jobs and once a minute. Those times are not slowed, as a seek is.
  [ "$3" -ge $volume_start ] || return 0
  read -r head <"$tmpdir/head"
  distance=$(($3 - head))
  [ "${distance#-}" -le $near ] || sleep "$(cat "$tmpdir/$1")"
  echo $(($2 + $3)) >"$tmpdir/head"
}

[ ! -e "$tmpdir/image" ] || read -r image <"$tmpdir/image"
case $1 in
  config) printf '%s\n' "$3" >"$tmpdir/$2" ;;
  config_complete) echo 0 >"$tmpdir/head" ;;
  thread_model) echo serialize_all_requests ;;
  get_size) stat -c %s "$image" ;;
  can_write) ;;
  pread) seek read "$3" "$4" && dd if="$image" skip="$4" bs="$3" count=1 iflag=skip_bytes,fullblock status=none ;;
  pwrite) seek write "$3" "$4" && dd of="$image" seek="$4" bs="$3" oflag=seek_bytes conv=notrunc status=none ;;
  *) exit 2 ;;
esac
