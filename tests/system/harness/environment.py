"""Where things are, free ports, and waiting."""

import os
import random
import shutil
import socket
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("LARDER_BUILD", ROOT / "build")).resolve()
_CMAKE_CACHE = BUILD / "CMakeCache.txt"
SANITIZED = _CMAKE_CACHE.exists() and "LARDER_SANITIZE:BOOL=ON" in _CMAKE_CACHE.read_text()

# Long enough for a sanitized build on a loaded machine. Only a failing test waits this long.
DEADLINE_SECONDS = 120

_port_claims = []


def binary(name, prefix=BUILD):
    path = prefix / "bin" / name
    assert path.exists(), f"{path} is missing; build it, or point LARDER_BUILD at another build"
    return path


def unavailable(reason):
    """Skips the test, except in CI, where nothing may go untested."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require(program):
    """The path of a program that is not ours."""
    path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    return path or unavailable(f"{program} is not installed; ./dev test installs it")


def data_file(name):
    folder = os.environ.get("LARDER_TEST_DATA")
    if folder == "none":
        pytest.skip(f"LARDER_TEST_DATA is none, so there is no {name}")
    if not folder:
        unavailable(f"set LARDER_TEST_DATA to the folder that holds {name}")
    return Path(folder) / name


def wait_until(condition, what="the condition to hold", timeout=DEADLINE_SECONDS):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


def free_port():
    """A port that is free for UDP and TCP, and that no other test process gets while this one lives."""
    for _ in range(1000):
        port = random.SystemRandom().randrange(12000, 32000)  # Below the ports that the kernel hands out.
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0larder-test-port-{port}")
            for kind in socket.SOCK_DGRAM, socket.SOCK_STREAM:
                with socket.socket(socket.AF_INET, kind) as probe:
                    probe.bind(("0.0.0.0", port))
        except OSError:
            claim.close()
        else:
            _port_claims.append(claim)
            return port
    raise AssertionError("found no free port")


def endpoint(host, port):
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
