"""Describes the machine, the versions and the commit of a run."""

import os
import platform
import re
import subprocess
import time
from pathlib import Path

from bench.harness import CORES, Result
from bench.lab.environment import ROOT

PACKAGES = ["libabsl-dev", "libmimalloc-dev", "liblmdb-dev", "redis-server", "memcached", "knot-resolver", "unbound",
            "dnsdist", "pdns-recursor", "bind9", "dnsmasq-base"]


def output_of(*argv: str) -> str:
    try:
        return subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=False).stdout.strip()
    except FileNotFoundError:
        return ""


def describe_machine() -> Result:
    cpu = dict(re.findall(r"^(.+?):\s+(.+)$", output_of("env", "LC_ALL=C", "lscpu"), flags=re.MULTILINE))
    versions = output_of("dpkg-query", "--show", "--showformat=${Package} ${source:Upstream-Version}\n", *PACKAGES)
    return {
        "cpu": f"{cpu.get('Model name', platform.machine())} (family {cpu.get('CPU family', 'unknown')})",
        "cores": len(CORES),
        "l3_cache": cpu.get("L3 cache", "unknown").split(" (")[0],
        "virtual": "Hypervisor vendor" in cpu,
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "linux": platform.release().split("-")[0],
        "clock_source": Path("/sys/devices/system/clocksource/clocksource0/current_clocksource").read_text().strip(),
        "versions": {"c++": output_of(os.environ.get("CXX", "c++"), "-dumpfullversion", "-dumpversion"),
                     **dict(re.findall(r"^(\S+) (\S+)$", versions, flags=re.MULTILINE))},
    }


def describe_run() -> Result:
    commit = output_of("git", "rev-parse", "--short", "HEAD") or "unknown"
    changed = output_of("git", "status", "--porcelain", "--", ":!docs", ":!README.md")  # An earlier run rewrites these.
    return {"commit": commit + "-dirty" * bool(changed), "date": time.strftime("%Y-%m-%d", time.gmtime())}


def machine_text(results: Result) -> str:
    machine = results["machine"]
    runs = sorted({f"{section['date']} at commit {section['commit']}" for section in results["sections"].values()})
    versions = ", ".join(f"{package} {version}" for package, version in machine["versions"].items())
    return (f"Measured on {' and '.join(runs)}.\n\n"
            f"- Machine: {machine['cpu']}{', virtual' * machine['virtual']}, {machine['cores']} cores, "
            f"{machine['l3_cache']} of L3 cache, {machine['memory_gib']} GiB, Linux {machine['linux']}.\n"
            f"- Versions: {versions}.")
