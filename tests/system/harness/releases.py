"""The released versions, built from the checkout's history."""

from dataclasses import dataclass
from pathlib import Path

from bench.lab.environment import ROOT
from .environment import unavailable
from .process import run

BUILD_RELEASE = ROOT / "tests/system/build-release"
NO_HISTORY = 77

# This maps each released version to its commit.
RELEASES = dict(line.split() for line in (ROOT / "tests/system/releases.txt").read_text().splitlines()
                if line and not line.startswith("#"))


@dataclass(frozen=True)
class Release:
    version: str
    source: Path
    prefix: Path


def build_release(version, script=BUILD_RELEASE):
    result = run(script, RELEASES[version], check=False, timeout=580)
    if result.returncode == NO_HISTORY:
        unavailable(f"cannot build larder {version}: {result.stderr.strip()}")
    assert result.returncode == 0, f"the build of larder {version} failed:\n{result.stderr[-6000:]}"
    folder = Path(result.stdout.removesuffix("\n"))
    return Release(version, folder / "source", folder / "prefix")
