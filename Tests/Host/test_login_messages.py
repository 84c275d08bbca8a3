"""What a graphical login shows."""

from tiercache import paths, process

DESKTOP = paths.source_root() / "Platform/Linux/Desktop"
# It fails once, as before the desktop is ready.
NOTIFY_SEND = """#!/bin/sh
[ -e "$0.ready" ] || { touch "$0.ready"; exit 1; }
while [ "$1" != -- ]; do shift; done
printf '%s|%s\\0' "$2" "$3"
"""


def notifications(root, **files):
    (root / "run/motd.d").mkdir(parents=True)
    for name, text in files.items():
        (root / "run/motd.d" / name.replace("_", "-")).write_text(text)
    for name, text in {"notify-send": NOTIFY_SEND, "sleep": "#!/bin/sh\n"}.items():
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    settings = {"TIERCACHE_SYSROOT": str(root), "PATH": f"{root}:/usr/bin:/bin"}
    return process.run([DESKTOP / "show-messages"], env=settings).stdout.split("\0")[:-1]


def test_each_of_our_files_is_shown_as_text(tmp_path):
    files = {
        "tiercache": "\nTierCache: Done.\nNext.\n",
        "tiercache_alerts": "-<b>A\\n&B</b>\n",
        "tiercache_empty": "\n",
    }
    assert notifications(tmp_path, **files, other="Not ours.") == [
        "TierCache|Done.\nNext.",
        "TierCache|-&lt;b&gt;A\\\\n&amp;B&lt;/b&gt;",
    ]


def test_with_no_file_nothing_is_shown(tmp_path):
    assert notifications(tmp_path) == []
