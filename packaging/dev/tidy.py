"""Usage: tidy.py CLANG_TIDY BUILD FILE...

Runs clang-tidy on the units of a unity build that hold the files, so that a folder's headers are parsed once.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

INCLUDE = re.compile(r'^#include ["<](.+)[">]', re.MULTILINE)
ROOT = Path.cwd()


def files_in(unit: Path) -> set[Path]:
    """Returns the unit, and every file of ours that it includes at any depth."""
    found = {unit}
    pending = [unit]
    while pending:
        file = pending.pop()
        for name in INCLUDE.findall(file.read_text()):
            for folder in file.parent, ROOT, ROOT / "tests", ROOT / "client/lib/include":
                path = (folder / name).resolve()
                if path.is_file() and path not in found:
                    found.add(path)
                    pending.append(path)
    return found


def choose_units(units: dict[Path, set[Path]], files: list[Path]) -> tuple[set[Path], list[Path]]:
    """Returns units that cover the files, and the files that no unit holds."""
    chosen: set[Path] = set()
    strays = []
    for file in sorted(files, key=lambda file: file.suffix != ".cpp"):
        holders = [unit for unit, held in units.items() if file in held]
        if not holders:
            strays.append(file)
        elif chosen.isdisjoint(holders):
            chosen.add(min(holders, key=lambda unit: len(units[unit])))
    return chosen, strays


def main(clang_tidy: str, build: str, *names: str) -> int:
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    units = {Path(command["file"]): files_in(Path(command["file"])) for command in commands}
    chosen, strays = choose_units(units, [Path(name).resolve() for name in names])
    for file in strays:
        print(f"{file}: no target compiles this, so it cannot be checked; add it to one, or delete it")

    def check(unit: Path) -> bool:
        argv = [clang_tidy, "--quiet", "-p", build, "--extra-arg=-w", str(unit)]
        result = subprocess.run(argv, capture_output=True, text=True)
        if result.returncode != 0:
            # Name each header by its own path, not by the link that the build reaches it through.
            print(re.sub(rf"{re.escape(build)}/folders/[^/]+", str(ROOT), result.stdout or result.stderr), flush=True)
        return result.returncode == 0

    largest_first = sorted(chosen, key=lambda unit: -len(units[unit]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, largest_first))
    return 0 if all(results) and not strays else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
