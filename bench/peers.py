"""How to run each resolver as a forwarder with one worker. To add one, subclass Peer."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from bench.harness import MIB
from bench.lab import peers
from bench.lab.process import Argv


class Expiry(Enum):
    """Says what a resolver does about answers that expire. One that lacks an option runs without it."""

    DEFAULT = auto()
    PREFETCH = auto()  # It refreshes answers before they expire, and gives only fresh ones.
    STALE = auto()  # It also gives an expired answer at once, for up to a day, and refreshes it afterwards.

    @property
    def stale_ttl(self) -> int:
        return 30 if self is Expiry.STALE else 0

    def settings(self, prefetch: str = "", stale: str = "") -> str:
        """Returns those of these lines that apply."""
        return {Expiry.DEFAULT: "", Expiry.PREFETCH: prefetch, Expiry.STALE: f"{prefetch}\n{stale}"}[self]


@dataclass(frozen=True)
class Setup:
    folder: Path  # This folder is in memory, and is kept across a restart.
    port: int
    upstream_port: int
    cache_bytes: int
    expiry: Expiry = Expiry.DEFAULT


class Peer:
    name: str
    # An entry of the reference workload takes roughly this many bytes. This only sizes caches and warm-ups.
    entry_bytes: int
    # Allow this much of cache_bytes for each such entry, so that none is evicted.
    room_per_entry: int
    # This is the same for the realistic workload. Only dnsdist and dnsmasq take memory for room that they do not use.
    realistic_room = 6000
    smallest_cache_bytes = 64 * 1024
    # This says whether cache_bytes is the cache's real size. If not, the hit-ratio section calibrates it.
    sized_exactly = False
    # After this many misses, the peer has touched all of its memory apart from the cache.
    warm_up_queries = 2000
    # This says whether the peer slows to a few hundred misses a second once it has to evict.
    slow_when_full = False

    def allowed_failures(self, expiry: Expiry) -> float:
        """Returns the share of queries that may get a wrong reply, or none, before a measurement fails."""
        return 0.01

    def commands(self, setup: Setup) -> list[Argv]:
        """Writes any configuration. The programs start in this order and stay in the foreground."""
        raise NotImplementedError


def larderd_command(directory: Path, size_bytes: int) -> Argv:
    return ["larderd", "--dir", directory, "--size", f"{2 * -(-size_bytes // (2 * MIB))}M"]


class Larder(Peer):
    name = "larder"
    entry_bytes = 126
    room_per_entry = 134
    smallest_cache_bytes = 8 * MIB
    sized_exactly = True

    def __init__(self, name: str = "larder", settings: str = "") -> None:
        self.name = name
        self.settings = settings

    def commands(self, setup: Setup) -> list[Argv]:
        directory = setup.folder / "cache"
        configuration = peers.write_config(setup.folder / "resolver.toml", self.settings,
                                           setup.expiry.settings(stale='serve_stale = "1d"\nstale_wait_ms = 0'))
        return [larderd_command(directory, setup.cache_bytes),
                ["larder-resolver", "--dir", directory, "--listen", f"127.0.0.1:{setup.port}",
                 "--upstream", f"127.0.0.1:{setup.upstream_port}", "--workers", 1, "--config", configuration]]


class Echo(Peer):
    name = "UDP echo"
    entry_bytes = 0
    room_per_entry = 0

    def commands(self, setup: Setup) -> list[Argv]:
        return [["larder-bench", "echo", setup.port]]


class Knot(Peer):
    name = "Knot Resolver"
    entry_bytes = 220
    room_per_entry = 500
    smallest_cache_bytes = MIB

    def kresd(self, setup: Setup, cache_bytes: int, more: str = "") -> Argv:
        return peers.knot(setup.folder, setup.port, setup.upstream_port, cache_bytes, 'modules.unload("ta_sentinel")',
                          more)

    def commands(self, setup: Setup) -> list[Argv]:
        # By default it would keep every answer for at least 5 s, even one that has expired by then.
        expiry = setup.expiry.settings('modules.load("predict")\npredict.config{period = 0}\ncache.min_ttl(0)')
        # At this load the cache would overflow, and be cleared, within the collector's usual interval of a second.
        return [self.kresd(setup, setup.cache_bytes, expiry), ["kres-cache-gc", "-c", setup.folder, "-d", 50]]


class Unbound(Peer):
    name = "Unbound"
    entry_bytes = 760
    room_per_entry = 2000

    def unbound(self, setup: Setup, cache_bytes: int, modules: str = "iterator", more: str = "",
                program: object = "unbound") -> Argv:
        return peers.unbound(setup.folder, setup.port, setup.upstream_port, f"""
            num-threads: 1
            do-ip6: no
            qname-minimisation: no
            module-config: "{modules}"
            msg-cache-size: {cache_bytes * 45 // 100}
            rrset-cache-size: {cache_bytes * 55 // 100}
            {more}""", program)

    def commands(self, setup: Setup) -> list[Argv]:
        # Without the least timeout, a busy machine would make it repeat queries to an upstream that is so near.
        return [self.unbound(setup, setup.cache_bytes, more=setup.expiry.settings(
            "prefetch: yes\ninfra-cache-min-rtt: 1000",
            "serve-expired: yes\nserve-expired-ttl: 86400\nserve-expired-client-timeout: 0"))]


class Dnsdist(Peer):
    name = "dnsdist"
    warm_up_queries = 66_000  # dnsdist cycles through a table with a row for each query ID.
    entry_bytes = 400
    room_per_entry = 440
    realistic_room = 440

    def cache_configuration(self, setup: Setup) -> str:
        return f"getPool(''):setCache(newPacketCache({setup.cache_bytes // self.entry_bytes}))"

    def commands(self, setup: Setup) -> list[Argv]:
        upstream = f"127.0.0.1:{setup.upstream_port}"
        return [peers.dnsdist(setup.folder, setup.port, upstream, self.cache_configuration(setup))]


class PowerDns(Peer):
    name = "PowerDNS Recursor"
    entry_bytes = 1260
    room_per_entry = 2600

    def commands(self, setup: Setup) -> list[Argv]:
        entries = setup.cache_bytes // self.entry_bytes
        peers.write_config(setup.folder / "recursor.conf", f"""
            local-address=127.0.0.1:{setup.port}
            forward-zones-recurse=.=127.0.0.1:{setup.upstream_port}
            socket-dir={setup.folder}
            threads=1
            pdns-distributes-queries=no
            dnssec=off
            qname-minimization=no
            root-nx-trust=no
            dont-query=
            security-poll-suffix=
            disable-syslog=yes
            max-cache-entries={entries}
            max-packetcache-entries={entries}
            """, setup.expiry.settings("refresh-on-ttl-perc=10"))
        return [["pdns_recursor", f"--config-dir={setup.folder}"]]


class Bind(Peer):
    name = "BIND"
    entry_bytes = 420
    room_per_entry = 2000
    smallest_cache_bytes = 2 * MIB

    def allowed_failures(self, expiry: Expiry) -> float:
        # When BIND 9.18 is full and gives stale answers at once, it leaves a CNAME out of some replies.
        return 0.1 if expiry is Expiry.STALE else super().allowed_failures(expiry)

    def commands(self, setup: Setup) -> list[Argv]:
        # Its prefetch is on by default.
        stale = "stale-cache-enable yes; stale-answer-enable yes; stale-answer-client-timeout 0;"
        configuration = peers.write_config(setup.folder / "named.conf", f"""
            options {{
              directory "{setup.folder}";
              pid-file none;
              session-keyfile none;
              listen-on port {setup.port} {{ 127.0.0.1; }};
              listen-on-v6 {{ none; }};
              forward only;
              forwarders {{ 127.0.0.1 port {setup.upstream_port}; }};
              dnssec-validation no;
              minimal-responses yes;
              max-cache-size {setup.cache_bytes};
              {setup.expiry.settings(stale=stale)}
            }};
            controls {{ }};
            """)
        return [["named", "-g", "-4", "-n", 1, "-c", configuration]]


class Dnsmasq(Peer):
    name = "dnsmasq"
    entry_bytes = 400
    room_per_entry = 410
    realistic_room = 320
    slow_when_full = True

    def commands(self, setup: Setup) -> list[Argv]:
        # dnsmasq's cache size counts records, and an entry has two and a half on average.
        return [["dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--bind-interfaces",
                 "--listen-address=127.0.0.1", f"--port={setup.port}", f"--server=127.0.0.1#{setup.upstream_port}",
                 "--cache-rr=ANY", f"--cache-size={setup.cache_bytes * 5 // (2 * self.entry_bytes)}",
                 *setup.expiry.settings(stale="--use-stale-cache --dns-forward-max=1000").split()]]


RESOLVERS = [Larder(), Knot(), Unbound(), Dnsdist(), PowerDns(), Bind(), Dnsmasq()]
