"""Starts other projects' resolvers with larder's plug-ins. Each sends queries only to the upstream that it is given."""

import functools
import re
from pathlib import Path

from bench.lab import peers
from bench.lab.environment import LIBRARY
from bench.lab.network import free_port
from bench.lab.process import LARDER_READY
from .environment import SANITIZED, require
from .messages import make_query
from .process import run
from .programs import DnsServer


def dnsdist_program(origin):
    """The origins are "host", "debian13" (1.9) and "debian13-security" (2.1)."""
    if origin == "host":
        return require("dnsdist")
    return require("dnsdist", functools.partial(peers.debian13, security=origin == "debian13-security"))


@functools.cache
def library_host_environment():
    """A sanitized liblarder needs the sanitizer's runtime to come first in a program that was built without."""
    if not SANITIZED:
        return {}
    runtimes = re.findall(r"=> (\S*lib(?:asan|stdc\+\+)\S*)", run("ldd", LIBRARY).stdout)
    return {"LD_PRELOAD": next(path for path in runtimes if "asan" in path), "ASAN_OPTIONS": "detect_leaks=0"}


def setup_line(plugin, lab, fields=""):
    return peers.plugin_line(plugin, lab.cache_dir, fields)


class Peer(DnsServer):
    """A peer is ready once it answers ready.localhost, which it does without asking its upstream."""

    def is_ready(self):
        return self.ask_raw(make_query("ready.localhost").to_wire(), timeout=0.2)


class Knot(Peer):
    def restart(self):
        """Restarts it with an empty LMDB."""
        self.kill()
        for name in "data.mdb", "lock.mdb":
            Path(self.argv[-1], name).unlink()
        return self.start()


class Unbound(Peer):
    def control(self, *arguments):
        return run(peers.debian13("unbound-control"), "-c", self.argv[-1], *arguments).stdout


def dnsdist_command(lab, upstream, lines, port, program="dnsdist"):
    return peers.dnsdist(
        lab.new_folder(), port, upstream and upstream.address,
        "setMaxTCPClientThreads(2)",
        # Before 1.7.4 the queue's length can wrap below zero, and dnsdist then resets a connection as one too many.
        "setMaxTCPQueuedConnections(0)",
        'addAction("ready.localhost.", RCodeAction(DNSRCode.REFUSED))',
        *lines, listeners=2, program=program)


def check_dnsdist_config(lab, program, *lines):
    """Returns what dnsdist says against this configuration, or "" if it takes it."""
    config = dnsdist_command(lab, None, lines, free_port())[-1]
    result = lab.run(program, "--check-config", "--config", config, check=False, env=library_host_environment())
    return "" if result.returncode == 0 else result.stdout + result.stderr or "it failed"


def start_dnsdist(lab, program, upstream, *lines, **options):
    """Starts it with two threads each for UDP and TCP. With no `lines`, its only rule is the plug-in's."""
    port = free_port()
    command = dnsdist_command(lab, upstream, lines or [setup_line("dnsdist", lab)], port, program)
    return lab.start_peer(command, kind=Peer, port=port, env=library_host_environment(), **options)


def start_knot(lab, upstream, *lines, anchor=None):
    """`lines` come before the rule that forwards to the upstream. By default they are the plug-in's."""
    port = free_port()
    command = peers.knot(lab.new_folder(), port, upstream.port, 10 << 20, "\n".join([
        f'trust_anchors.add("{anchor}")' if anchor else "",
        *(lines or [setup_line("knot", lab)]),
        'policy.add(policy.suffix(policy.DENY, policy.todnames{"localhost."}))']))
    return lab.start_peer(command, kind=Knot, port=port, env=library_host_environment())


def start_cachedb(lab, listen=None):
    """Starts larder-cachedb, by default on a Unix socket. The result's `listen` says where."""
    listen = str(listen or lab.new_folder() / "socket")
    cachedb = lab.start(lab.binary("larder-cachedb"), "--listen", listen, ready=LARDER_READY)
    cachedb.listen = listen
    return cachedb


def start_unbound(lab, upstream, listen, server="", cachedb="", anchor=None):
    """Starts Unbound on the larder-cachedb at `listen`. `server` and `cachedb` are more settings for those clauses."""
    folder, port = lab.new_folder(), free_port()
    host, _, redis_port = listen.rpartition(":")
    backend = f"redis-server-host: {host} redis-server-port: {redis_port}" if host else f'redis-server-path: "{listen}"'
    return lab.start_peer(peers.unbound(folder, port, upstream.port, f"""
            num-threads: 2
            # On a crowded machine it would drop a reply after 1.9 s, and repeat a query after 50 ms.
            discard-timeout: 0 infra-cache-min-rtt: 2000 unknown-server-time-limit: 2000
            trust-anchor-signaling: no
            module-config: "validator cachedb iterator"
            {f'trust-anchor: "{anchor}"' if anchor else ""}
            {server}
        cachedb:
            backend: redis
            redis-timeout: 10000
            {backend}
            {cachedb}
        remote-control:
            control-enable: yes
            control-interface: "{folder}/control"
    """, require("unbound", peers.debian13)), kind=Unbound, port=port)
