"""Finds the checkout, the build and programs, and waits for conditions."""

import os
import shutil
import time
from pathlib import Path
from typing import Callable, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LARDER_BUILD", ROOT / "build")).resolve()
LIBRARY = BUILD / "lib/liblarder.so"

# This is long enough for a sanitized build on a loaded machine. Only a failure waits this long.
DEADLINE_SECONDS = 120

T = TypeVar("T")


class Failure(Exception):
    """A test or a measurement cannot go on, or its result cannot be trusted."""


class Unavailable(Failure):
    """This machine lacks a program that is needed."""


def find_program(name: str) -> str:
    """Returns the path of one of the build's programs, or else of an installed one."""
    path = shutil.which(name, path=f"{BUILD}/bin:{os.environ['PATH']}:/usr/sbin:/sbin")
    if path is None:
        raise Unavailable(f"there is no program '{name}'; ./dev test and ./dev bench install what they need")
    return path


def wait_until(condition: Callable[[], T], what: str = "the condition to hold", timeout: float = DEADLINE_SECONDS,
               interval: float | None = None) -> T:
    """Returns the first true value of condition(). With no `interval`, the pause between calls grows."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise Failure(f"waited {timeout} s for {what}")
        time.sleep(interval or pause)
        pause = min(pause * 1.5, 0.2)
    return value
