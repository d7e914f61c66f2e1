"""A throw-away copy of this machine, in which a test may install packages."""

import os
from pathlib import Path

from bench.lab import peers
from bench.lab.environment import BUILD, ROOT
from .environment import require, unavailable

UPSTREAM = "192.0.2.53"

# In the copy, writes go to memory, and the only network is a private loopback.
_SET_UP = """
    mount -t tmpfs tmpfs "$1"
    cd "$1"
    overlay() {
        layer=$(mktemp -d -p "$PWD")
        mkdir -p "$layer/changes" "$layer/work" "root$1"
        mount -t overlay overlay -o "lowerdir=$1,upperdir=$layer/changes,workdir=$layer/work" "root$1"
    }
    empty() { mkdir -p "root$1" && mount -t tmpfs tmpfs "root$1"; }
    overlay /
    mount --rbind /dev root/dev
    mount -t proc proc root/proc
    for folder in /dev/shm /run /tmp; do empty $folder; done
    $2 "$3"
    $2 "$4"
    ip link set lo up
    exec chroot root sh -c 'echo ready; exec sleep infinity'
"""


class Machine:
    def __init__(self, lab, with_checkout=False):
        if os.geteuid() != 0 or lab.run(require("unshare"), "--mount", "--net", "true", check=False).returncode != 0:
            unavailable("installing packages in a private copy of the machine takes root, with mount namespaces")
        require("ip")
        self._lab = lab
        folder = lab.path / "machine"
        folder.mkdir()
        holder = lab.start("unshare", "--mount", "--net", "sh", "-ec", _SET_UP, "sh", folder,
                           "overlay" if with_checkout else "empty", ROOT, BUILD)
        holder.wait_for_log("ready")
        self._pid = holder.pid
        self._enter = ["nsenter", "--target", holder.pid, "--mount", "--net", "--root", "--wd",
                       "env", "--ignore-environment", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]

    def path(self, path):
        """Returns one of its files, as the test can reach it."""
        return Path(f"/proc/{self._pid}/root{path}")

    def run(self, *argv, **options):
        return self._lab.run(*self._enter, *argv, **options)

    def start(self, *argv):
        return self._lab.start(*self._enter, *argv)

    def start_nsd(self, zones=None):
        """Serves the zones, or else example.com, at UPSTREAM on port 53."""
        zones = zones or {"example.com": (ROOT / "packaging/dev/example.com.zone").read_text()}
        _, *flags = peers.nsd(self.path("/tmp"), 53, zones, host=UPSTREAM)
        self.run("ip", "address", "add", UPSTREAM, "dev", "lo")
        nsd = self.start(require("nsd"), *flags)
        nsd.wait_for_log("nsd started")
        return nsd

    def replace_program(self, path, script):
        self.path(path).unlink(missing_ok=True)
        self.path(path).write_text(f"#!/bin/sh\n{script}\n")
        self.path(path).chmod(0o755)
