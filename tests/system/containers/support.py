"""Builds the image, and runs its files in namespaces as a container runtime would."""

import contextlib
import json
import os
import re
import sys
from pathlib import Path

from harness import BUILD, ROOT, require, run, unavailable
from harness.process import Process

LINK_LOCAL = "169.254.20.10"
LARDER_USER = 10053

_ENTER = [sys.executable, "-S", Path(__file__).with_name("enter.py")]


class Container(Process):
    """Its first process is process 1 of a namespace. Its root is read-only, and its /dev/shm has 64 MB, as Docker's."""

    settings = None

    def signal(self, number):
        for pid in self.children():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def execute(self, *argv, **options):
        """Runs another program in the container, as `docker exec` does."""
        namespaces = [f"--{flag}=/proc/{self.pid}/ns/{name}"
                      for flag, name in (("mount", "mnt"), ("net", "net"), ("pid", "pid_for_children"))]
        return run("nsenter", *namespaces, *_ENTER, json.dumps({**self.settings, "argv": argv}), **options)

    def credentials(self, program):
        """Returns the user and the permitted capabilities of each process that runs the program."""
        found, pids = [], self.children()
        for pid in pids:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                pids += Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
                status = dict(re.findall(r"^(\w+):\s+(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M))
                if Path(f"/proc/{pid}/exe").readlink().name == program:
                    found.append((int(status["Uid"]), int(status["CapPrm"], 16)))
        return found


class Image:
    """What `./dev image` makes, unpacked from its archive."""

    def __init__(self, lab):
        if os.geteuid() != 0 or run(require("unshare"), "--mount", "--pid", "--fork", "true", check=False).returncode:
            unavailable("running the image's files takes root, with namespaces")
        for program in "buildah", "busybox", "iptables-nft":
            require(program)
        folder, self.root = lab.new_folder(), lab.new_folder()
        self.archive = Path(run(ROOT / "packaging/container/build", BUILD, folder).stdout.strip())
        run("tar", "-xf", self.archive, "-C", folder)
        [manifest] = json.loads((folder / "manifest.json").read_text())
        self.name = manifest["RepoTags"][0].rpartition("/")[2]
        self.config = json.loads((folder / manifest["Config"]).read_text())["config"]
        for layer in manifest["Layers"]:
            run("tar", "--numeric-owner", "-xf", folder / layer, "-C", self.root)
        self.root.chmod(0o755)

    def start(self, lab, *arguments, entrypoint=None, env=None, volumes=None, user=None, group=None, capabilities=(),
              network=(), ready=""):
        """`volumes` maps paths in the container to paths outside. `network` is a command that enters a network."""
        own_user, own_group = map(int, self.config["User"].split(":"))
        own_env = dict(each.split("=", 1) for each in self.config["Env"])
        settings = {"root": str(self.root), "env": {**own_env, **(env or {})},
                    "user": own_user if user is None else user, "group": own_group if group is None else group,
                    "capabilities": list(capabilities)}
        first = {"argv": [*(entrypoint or self.config["Entrypoint"]), *map(str, arguments)],
                 "volumes": {target: str(source) for target, source in (volumes or {}).items()}}
        container = lab.start(*network, "unshare", "--mount", "--pid", "--fork", "--kill-child", *_ENTER,
                              json.dumps({**settings, **first}), kind=Container, ready=ready)
        container.settings = settings
        return container


def readable_file(lab, name, text):
    """Writes a file in a folder of its own, where any user of a container can read it."""
    folder = lab.new_folder()
    folder.chmod(0o755)
    (folder / name).write_text(text)
    (folder / name).chmod(0o644)
    return folder / name


def node_state(backend="nft"):
    """Returns the lines about larder among this network's addresses and rules."""
    text = run(require("ip"), "-o", "-4", "address").stdout + run(require(f"iptables-{backend}-save")).stdout
    return sorted(re.sub(r"\[\d+:\d+\]", "", line) for line in text.splitlines() if "larder" in line.lower()
                  and "KUBE" not in line)
