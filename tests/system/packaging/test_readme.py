"""The commands in the README's `sh` blocks work as written, in order, in a throw-away copy of this machine."""

import re

import pytest

from harness import BUILD, ROOT, require, wait_until
from harness.machine import Machine

# These commands would run this test again, or take minutes. The extra flag stops each after it has parsed its own.
CUT_SHORT = {"./dev test": "--show-only", "./dev bench": "--help", "./dev soak": "--help"}


def readme_commands():
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [command for line in lines if (command := re.sub(r"(^|\s)#.*", "", line).strip())]


@pytest.mark.skipif(BUILD != ROOT / "build", reason="the README's commands are for the build in build/")
def test_the_readmes_commands_work(lab):
    require("dig")
    machine = Machine(lab, with_checkout=True)
    machine.start_nsd()
    machine.replace_program("/usr/local/bin/sudo", 'exec "$@"')

    commands = readme_commands()
    assert "./dev run" in commands
    for command in commands:
        flags = [flag for start, flag in CUT_SHORT.items() if command.startswith(start)]
        shell = ["env", "--chdir", ROOT, "bash", "-o", "pipefail", "-ec", " ".join([command.rstrip("&"), *flags])]
        if command.startswith("./dev run --upstream"):
            machine.start(*shell).wait_for_log("Serving until")
        elif command.endswith("&"):
            machine.start(*shell).wait_for_log(r"\bready\b")
        elif "larder get" in command:  # It may come a moment before larderd has stored the answer.
            wait_until(lambda: machine.run(*shell, check=False).returncode == 0, command)
        else:
            output = machine.run(*shell, timeout=500).stdout
            assert not command.startswith("dig") or "192.0.2." in output
