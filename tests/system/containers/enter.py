"""Does a container runtime's last steps, as root in namespaces that exist already. Its argument is a JSON object."""

import ctypes
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

CAPABILITIES = {"CHOWN": 0, "FOWNER": 3, "KILL": 5, "SETGID": 6, "SETUID": 7, "NET_BIND_SERVICE": 10, "NET_ADMIN": 12,
                "NET_RAW": 13}
PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS = 24, 38


def mount(*arguments):
    subprocess.run(["mount", "--no-mtab", *arguments], check=True)


def bind(source, target):
    if os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
    else:
        Path(target).touch()
    mount("--bind", source, target)


def mount_all(root, volumes):
    mount("--bind", root, root)
    for folder, kind, options in ("proc", "proc", "rw"), ("dev", "tmpfs", "mode=755"), ("dev/shm", "tmpfs", "size=64m"):
        os.makedirs(f"{root}/{folder}", exist_ok=True)
        mount("-t", kind, "-o", options, kind, f"{root}/{folder}")
    os.symlink("/proc/self/fd", f"{root}/dev/fd")
    for target, source in {"/dev/null": "/dev/null", "/dev/urandom": "/dev/urandom", **volumes}.items():
        bind(source, root + target)
    mount("-o", "remount,bind,ro", root)


def enter(root, argv, env, user, group, capabilities, volumes=None):
    prctl = ctypes.CDLL(None).prctl
    last_capability = int(Path("/proc/sys/kernel/cap_last_cap").read_text())
    if volumes is not None:
        mount_all(root, volumes)
    os.chroot(root)
    os.chdir("/")
    for number in set(range(last_capability + 1)) - {CAPABILITIES[name] for name in capabilities}:
        assert prctl(PR_CAPBSET_DROP, number, 0, 0, 0) == 0
    assert prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
    os.setgroups([])
    os.setgid(group)
    os.setuid(user)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for folder in env["PATH"].split(":"):
        if os.path.exists(f"{folder}/{argv[0]}"):
            os.execve(f"{folder}/{argv[0]}", argv, env)
    sys.exit(f"the image has no program {argv[0]}")


if __name__ == "__main__":
    enter(**json.loads(sys.argv[1]))
