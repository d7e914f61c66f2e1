"""The README's picture: the real `larder top`, on a terminal, while one client floods a zone whose server is dead."""

import io
import itertools
import os
import pty
import random
import re
import socket
import subprocess
import termios
import time
from pathlib import Path
from typing import Iterable

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.text import Text

from bench.harness import Lab
from bench.lab import peers
from bench.lab.environment import find_program
from bench.lab.process import LARDER_READY

ROWS, COLUMNS = 30, 100
FRAME_START = b"\x1b[H"
RESOLVER, UPSTREAM, DEAD_UPSTREAM = "10.0.0.53", "192.0.2.53", "198.51.100.53"
ZONES = ["example.com", "example.net", "example.org", "cdn.example"]
DEAD_ZONE = "shop.example"
# These map each client's address to its queries a second.
CLIENTS = {"10.0.1.12": 5200, "10.0.1.7": 3100, "10.0.2.31": 1400, "10.0.2.4": 650}
FLOODER = {"10.0.3.66": 300}


def popular_names(chance: random.Random) -> list[str]:
    hosts = ["www", "api", "static", "mail", "login", *(f"host{number}" for number in range(10_000))]
    names = [f"{host}.{zone}" for host, zone in itertools.product(hosts, ZONES)]
    return chance.choices(names, [rank ** -1.1 for rank in range(1, len(names) + 1)], k=300_000)


def start_clients(lab: Lab, rates: dict[str, int], names: Iterable[str]) -> None:
    queries = lab.folder() / "queries"
    queries.write_text("".join(f"{name} A\n" for name in names))
    for address, rate in rates.items():
        lab.start("dnsperf", "-s", RESOLVER, "-a", address, "-d", queries, "-Q", rate, "-q", 5000, "-l", 600)


def start_servers(lab: Lab, cache: Path) -> None:
    folder = lab.folder()
    zone = "$TTL 300\n@ SOA ns admin 1 3600 600 86400 300\n@ NS ns\n* A 203.0.113.1\n"
    lab.start(*peers.nsd(folder, 53, dict.fromkeys(ZONES, zone), host=UPSTREAM), ready="nsd started")
    silent = socket.socket(type=socket.SOCK_DGRAM)
    lab.at_scope_exit(silent.close)
    silent.bind((DEAD_UPSTREAM, 53))
    lab.start("larderd", "--dir", cache, "--size", "32M", ready=LARDER_READY)
    settings = peers.write_config(folder / "resolver.toml", f'listen = "{RESOLVER}"', f'upstream = "{UPSTREAM}"',
                                  "[forward]", f'"{DEAD_ZONE}" = "{DEAD_UPSTREAM}"')
    lab.start("larder-resolver", "--dir", cache, "--config", settings, ready=LARDER_READY)


def read_screen(cache: Path) -> str:
    """Returns one whole frame of the live screen, with its colours."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    top = subprocess.Popen([find_program("larder"), "top", "--dir", cache], stdin=theirs, stdout=theirs,
                           env={"TERM": "xterm", "LANG": "C.UTF-8"})
    os.close(theirs)
    with top, open(ours, "r+b", buffering=0) as terminal:
        output = b""
        while output.count(FRAME_START) < 3:
            output += terminal.read(65536)
        top.terminate()
    return re.sub(r"\r|\x1b\[[?\d]*[JKhl]", "", output.split(FRAME_START)[2].decode()).rstrip()


def draw_top(lab: Lab, path: Path) -> None:
    """Requires a network of its own."""
    for address in RESOLVER, UPSTREAM, DEAD_UPSTREAM, *CLIENTS, *FLOODER:
        lab.run("ip", "address", "add", address, "dev", "lo")
    cache, chance = lab.folder() / "cache", random.Random(1)
    start_servers(lab, cache)
    start_clients(lab, CLIENTS, popular_names(chance))
    start_clients(lab, FLOODER, (f"{chance.getrandbits(48):x}.{DEAD_ZONE}" for _ in range(100_000)))
    time.sleep(20)

    console = Console(record=True, width=COLUMNS, file=io.StringIO(), color_system="truecolor")
    console.print(Text.from_ansi(read_screen(cache)))
    # Rich's own page would fetch a font from the web.
    page = re.sub(r"@font-face \{\{.*?\}\}", "", CONSOLE_SVG_FORMAT, flags=re.S)
    page = page.replace("<svg ", '<svg xml:space="preserve" ').replace("Fira Code", "DejaVu Sans Mono, Menlo")
    console.save_svg(str(path), title="larder top", code_format=page, font_aspect_ratio=0.602)
