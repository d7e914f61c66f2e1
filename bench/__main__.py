"""Runs the sections in a network namespace of their own, keeps their figures and rewrites the docs."""

import argparse
import fcntl
import json
import os
import signal
import socket
import struct
import sys
import time
import traceback
from pathlib import Path

from bench.charts import draw
from bench.harness import Lab, Result
from bench.lab.environment import BUILD, ROOT, Failure, find_program
from bench.machine import describe_machine, describe_run, machine_text
from bench.peers import RESOLVERS
from bench.picture import draw_top
from bench.report import Report, Section, goal_table, headline_table, splice
from bench.sections import SECTIONS

DOCS = ROOT / "docs"
ISOLATED = "LARDER_BENCH_ISOLATED"


def parse_flags() -> argparse.Namespace:
    sections = "\n".join(f"  {section.name:<12}{section.summary}" for section in SECTIONS)
    parser = argparse.ArgumentParser(
        prog="./dev bench", formatter_class=argparse.RawDescriptionHelpFormatter, epilog=f"sections:\n{sections}",
        description="Measures larder beside its peers, and rewrites docs/performance.json, the tables and charts of\n"
                    "docs/performance.md and the README's table. It takes about 30 minutes and 16 GiB.")
    parser.add_argument("--only", metavar="SECTION", action="extend", nargs="+",
                        choices=[section.name for section in SECTIONS], help="run these, and keep the others' figures")
    parser.add_argument("--short", action="store_true",
                        help="smaller sizes, in under five minutes; prints the tables and leaves the docs alone")
    parser.add_argument("--report", action="store_true", help="measure nothing: rewrite the docs from the kept figures")
    parser.add_argument("--picture", action="store_true", help="only redraw the README's picture of `larder top`")
    return parser.parse_args()


def isolate() -> None:
    """Restarts this program with loopback as its only network, so that no peer's defaults reach another host."""
    if ISOLATED not in os.environ:
        unshare = ["unshare", "--net", *["--map-root-user"] * (os.geteuid() != 0)]
        os.execvpe("unshare", [*unshare, sys.executable, "-m", "bench", *sys.argv[1:]], {**os.environ, ISOLATED: "1"})
    set_interface_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_interface_flags, struct.pack("16sH22x", b"lo", up))


def rounded(text: str) -> float:
    return float(f"{float(text):.5g}")


def measure(lab: Lab, section: Section, results: Result, path: Path) -> bool:
    """Runs a section and saves its figures at once. If it fails, its earlier figures stay."""
    lab.say(f"{section.name}: {section.summary}")
    started_at = time.monotonic()
    try:
        with lab.scope():
            figures = json.loads(json.dumps(section.measure(lab)), parse_float=rounded)
        results["sections"][section.name] = {**results["run"], "seconds": round(time.monotonic() - started_at),
                                             "figures": figures}
        path.write_text(json.dumps({key: results[key] for key in ("machine", "sections")}, indent=1) + "\n")
        print(*section.report(figures).tables.values(), sep="\n\n", end="\n\n", flush=True)
        return True
    except Failure as failure:
        lab.say(f"{section.name} failed: {failure}")
    except Exception:
        traceback.print_exc()
    return False


def reports_of(results: Result, sections: list[Section]) -> list[Report]:
    kept = results["sections"]
    return [section.report(kept[section.name]["figures"]) for section in sections if section.name in kept]


def rewrite_docs(results: Result) -> None:
    reports = reports_of(results, SECTIONS)
    page = DOCS / "performance.md"
    splice(page, "machine", machine_text(results))
    splice(page, "goals", goal_table(goal for report in reports for goal in report.goals))
    for report in reports:
        for name, text in report.tables.items():
            splice(DOCS / report.pages.get(name, page.name), name, text)
        for name, panels in report.charts.items():
            draw(panels, DOCS / "charts" / f"{name}.svg")
    headline = (row for report in reports for row in report.headline)
    splice(ROOT / "README.md", "headline", headline_table(headline, [peer.name for peer in RESOLVERS]))


def main() -> int:
    flags = parse_flags()
    lab = Lab(flags.short)
    if flags.picture:
        isolate()
        with lab.scope():
            draw_top(lab, DOCS / "charts/top.svg")
        return 0
    path = BUILD / "performance-short.json" if flags.short else DOCS / "performance.json"
    results: Result = json.loads(path.read_text()) if path.exists() else {"sections": {}}
    chosen = [section for section in SECTIONS if not flags.only or section.name in flags.only]
    failed = []
    if not flags.report:
        find_program("larder-bench")
        isolate()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        results.update(machine=describe_machine(), run=describe_run())
        failed = [section for section in chosen if not measure(lab, section, results, path)]
    reports = reports_of(results, [section for section in chosen if section not in failed])
    print(goal_table(goal for report in reports for goal in report.goals))
    if results["sections"] and not flags.short:
        rewrite_docs(results)
    if failed:
        raise Failure("some sections failed; rerun them with --only " + " ".join(section.name for section in failed))
    lab.say(f"done: the figures are in {path}")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: stopped; the figures of finished sections are kept")
