"""The service in the judge's guest, and ways to hold it at one stance."""

from Judge.rig import CURRENT

STRIPE_KIB = 128

_FUNCTIONS = [
    "hold=/run/tiercache/admit/${slow##*/}; record=/run/tiercache/steering/${slow##*/}",
    'stance() { read -r word <$record && case " $* " in *" $word "*) ;; *) return 1 ;; esac; }',
    "serve() { $tool serve & service=$!; await test -e $record; }",
    "reads() { awk '{ print $1 }' /sys/block/${volume##*/}/stat; }",
    "has_read() { [ $(reads) -gt $1 ]; }",
    # Requests pass by during the service's first look for a LUKS header.
    "serve_and_settle() { set -- $(reads); serve && await has_read $1 && await stance admitting off; }",
    "kill_service() { kill -9 $service; wait $service; true; }",
    # begin_hold WORD
    "begin_hold() { { flock 9; echo $1 >$hold; exec sleep 600; } 9>>$hold & holder=$!; }",
    "kill_holder() { kill -9 $holder; wait $holder; true; }",
    # Holds the volume at one stance after the other, and waits only for the service's answer.
    "ask() { echo $1 >$hold; until stance $2 fixed; do usleep 1000; done; stance fixed && usleep 20000; }",
    "switch() { n=0; flock 9; until [ -e /run/enough ]; do ask pass measuring; ask admit fetching || n=$((n + 2));"
    " done; echo $n >/run/switches; } 9>>$hold",
    "begin_switching() { rm -f /run/enough; switch & switcher=$!; }",
    "end_switching() { : >/run/enough; wait $switcher; cat /run/switches; }",
    # stripe LAST: cache three stripes of every five.
    f"stripe() {{ for n in $(seq $1 -1 0); do [ $((n % 5)) -ge 3 ] ||"
    f" dd if=$volume of=/dev/null bs={STRIPE_KIB}k skip=$n count=1 iflag=direct status=none; done; }}",
]


def install(rig):
    rig.install(CURRENT)
    for line in _FUNCTIONS:
        rig.run(line)


def sectors_written(rig):
    """By the fast drive and by the slow one."""
    return [int(rig.run(f"cat ${drive}/stat").output.split()[6]) for drive in ("fast", "slow")]
