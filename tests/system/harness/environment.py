"""Finds what a test needs, and skips the test if that is missing."""

import os
from pathlib import Path

import pytest

from bench.lab.environment import BUILD, Unavailable, find_program

_CMAKE_CACHE = BUILD / "CMakeCache.txt"
SANITIZED = _CMAKE_CACHE.exists() and "LARDER_SANITIZE:BOOL=ON" in _CMAKE_CACHE.read_text()


def binary(name, prefix=BUILD):
    path = prefix / "bin" / name
    assert path.exists(), f"{path} is missing; build it, or point LARDER_BUILD at another build"
    return path


def unavailable(reason):
    """Skips the test, except in CI, where nothing may go untested."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require(program, find=find_program):
    """Returns the path of another project's program."""
    try:
        return find(program)
    except Unavailable as cause:
        unavailable(str(cause))


def data_file(name):
    folder = os.environ.get("LARDER_TEST_DATA")
    if folder == "none":
        pytest.skip(f"LARDER_TEST_DATA is none, so there is no {name}")
    if not folder:
        unavailable(f"set LARDER_TEST_DATA to the folder that holds {name}")
    return Path(folder) / name
