"""Configures the peers that both the benchmark and the tests run.

Each function that is named after a peer writes its configuration into `folder`, and returns the command that runs it
in the foreground on loopback. It sets only what that takes, and the caller adds the rest.
"""

import functools
import subprocess
from pathlib import Path

from bench.lab.environment import LIBRARY, ROOT, Unavailable
from bench.lab.process import Argv, run

PLUGINS = ROOT / "client/plugins"
VALKEY_READY = "[Rr]eady to accept"


@functools.cache
def _fetch_debian13(*arguments: str) -> subprocess.CompletedProcess:
    return run(ROOT / "bench/lab/fetch-debian13", *arguments, timeout=500)


def debian13(program: str, security: bool = False) -> Path:
    """Returns the path of Debian 13's unbound, unbound-control or dnsdist. That Unbound has cachedb.

    With `security`, it is the newer dnsdist of the security archive.
    """
    fetched = _fetch_debian13("security") if security else _fetch_debian13()
    if fetched.returncode != 0:
        raise Unavailable(f"cannot get Debian 13's {program}: {fetched.stderr.strip()[-500:]}")
    return Path(fetched.stdout.strip()) / program


def write_config(path: Path, *lines: str) -> Path:
    path.write_text("".join(line.strip() + "\n" for line in "\n".join(lines).splitlines()))
    return path


def plugin_line(plugin: str, cache_dir: Path, fields: str = "") -> str:
    """Returns the Lua that loads larder's plug-in into "dnsdist" or "knot". `fields` are more of its settings."""
    return f'dofile("{PLUGINS}/{plugin}/larder.lua").setup{{dir = "{cache_dir}", library = "{LIBRARY}", {fields}}}'


def unbound(folder: Path, port: int, upstream_port: int | None, settings: str, program: object = "unbound") -> Argv:
    """`settings` continue the server clause, and may open others. With no upstream, they must name the root."""
    forward = f'forward-zone:\n name: "."\n forward-addr: 127.0.0.1@{upstream_port}' if upstream_port else ""
    return [program, "-d", "-c", write_config(folder / f"unbound-{port}.conf", f"""
        server:
            interface: 127.0.0.1@{port}
            username: ""
            chroot: ""
            pidfile: ""
            directory: "{folder}"
            use-syslog: no
            do-not-query-localhost: no""", settings, forward)]


def dnsdist(folder: Path, port: int, upstream: str | None, *lines: str, listeners: int = 1,
            program: object = "dnsdist") -> Argv:
    """`upstream` is an address with a port. Each listener is a thread with its own sockets."""
    listen = f'Local("127.0.0.1:{port}"{", {reusePort = true}" * (listeners > 1)})'
    return [program, "--supervised", "--disable-syslog", "--config", write_config(
        folder / "dnsdist.conf", 'setSecurityPollSuffix("")', f"set{listen}", *[f"add{listen}"] * (listeners - 1),
        f'newServer({{address = "{upstream}"}}):setUp()' if upstream else "", *lines)]


def knot(folder: Path, port: int, upstream_port: int, cache_bytes: int, before: str = "", after: str = "") -> Argv:
    """Its LMDB lies in `folder`. `before` and `after` are Lua that goes around the rule that forwards every query."""
    # The rule is FORWARD, because with STUB kresd does not cache.
    return ["kresd", "--noninteractive", "--config", write_config(folder / "kresd.conf", f"""
        net.listen("127.0.0.1", {port}, {{kind = "dns"}})
        cache.open({cache_bytes}, "lmdb://{folder}")
        trust_anchors.remove(".")
        for _, name in ipairs{{"priming", "detect_time_skew", "ta_signal_query"}} do modules.unload(name) end
        {before}
        policy.add(policy.all(policy.FORWARD("127.0.0.1@{upstream_port}")))""", after), folder]


def valkey(folder: Path, port: int, *flags: object, config: str = "", host: str = "127.0.0.1",
           program: object = "redis-server") -> Argv:
    """It saves nothing to disk, unless `config` replaces its whole file. Port 0 turns TCP off."""
    file = write_config(folder / "valkey.conf", config or f'bind {host}\nsave ""')
    return [program, file, "--port", port, "--dir", folder, *flags]


def nsd(folder: Path, port: int, zones: dict[str, str], host: str = "127.0.0.1") -> Argv:
    """`zones` maps each origin to the text of its file. Nothing is rate-limited."""
    for number, text in enumerate(zones.values()):
        (folder / f"{number}.zone").write_text(text + "\n")
    clauses = (f'zone:\n name: "{origin}"\n zonefile: {number}.zone' for number, origin in enumerate(zones))
    return ["nsd", "-d", "-c", write_config(folder / "nsd.conf", f"""
        server:
            ip-address: {host}@{port}
            username: ""
            database: ""
            pidfile: ""
            zonesdir: "{folder}"
            zonelistfile: "{folder}/zone.list"
            xfrdfile: "{folder}/xfrd.state"
            xfrdir: "{folder}"
            server-count: 1
            rrl-ratelimit: 0
            rrl-whitelist-ratelimit: 0
        remote-control:
            control-enable: yes
            control-interface: "{folder}/control"
        """, *clauses)]
