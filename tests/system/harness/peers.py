"""Other people's resolvers, with larder's plug-ins. Each asks nothing of anyone but the upstream that it is given."""

import functools
import re
import shutil
import tempfile
from pathlib import Path

from .environment import BUILD, ROOT, SANITIZED, free_port, require, unavailable
from .messages import make_query
from .process import run
from .programs import DnsServer, Larderd

LIBRARY = BUILD / "lib" / "liblarder.so"
PLUGINS = ROOT / "client" / "plugins"


@functools.cache
def _fetch_debian13():
    return run(ROOT / "tests" / "system" / "fetch-debian13", check=False, timeout=500)


def debian13(program):
    """The path of Debian 13's build of a program."""
    fetched = _fetch_debian13()
    if fetched.returncode != 0:
        unavailable(f"cannot get Debian 13's {program}: {fetched.stderr.strip()[-500:]}")
    return Path(fetched.stdout.strip()) / program


def dnsdist_program(origin):
    return require("dnsdist") if origin == "host" else debian13("dnsdist")


@functools.cache
def library_host_environment():
    """A sanitized liblarder needs the sanitizer's runtime to come first in a program that was built without."""
    if not SANITIZED:
        return {}
    runtimes = re.findall(r"=> (\S*lib(?:asan|stdc\+\+)\S*)", run("ldd", LIBRARY).stdout)
    return {"LD_PRELOAD": next(path for path in runtimes if "asan" in path), "ASAN_OPTIONS": "detect_leaks=0"}


def setup_line(plugin, lab, fields=""):
    return f'dofile("{PLUGINS}/{plugin}/larder.lua").setup{{dir = "{lab.cache_dir}", library = "{LIBRARY}", {fields}}}'


class Peer(DnsServer):
    """Ready once it answers a question that each is set to answer by itself."""

    def is_ready(self):
        return self.ask_raw(make_query("ready.localhost").to_wire(), timeout=0.2)


class Knot(Peer):
    def restart(self):
        """With an emptied LMDB."""
        self.kill()
        shutil.rmtree(Path(self.argv[-1]) / "lmdb")
        return self.start()


class Unbound(Peer):
    def control(self, *arguments):
        return run(debian13("unbound-control"), "-c", self.argv[-1], *arguments).stdout


def _folder(lab, name):
    return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=lab.path))


def _start(lab, kind, argv, port, env=None, **options):
    return lab._start(kind(argv, lab._log_path(Path(argv[0]).name), "127.0.0.1", port, env=lab._environment(env),
                           **options))


def dnsdist_config(lab, upstream, lines, port):
    config = _folder(lab, "dnsdist") / "dnsdist.conf"
    config.write_text("\n".join([
        'setSecurityPollSuffix("")',
        "setMaxTCPClientThreads(2)",
        # Before 1.7.4 the queue's length can wrap below zero, and dnsdist then resets a connection as one too many.
        "setMaxTCPQueuedConnections(0)",
        f'setLocal("127.0.0.1:{port}", {{reusePort = true}})',
        f'addLocal("127.0.0.1:{port}", {{reusePort = true}})',
        'addAction("ready.localhost.", RCodeAction(DNSRCode.REFUSED))',
        f'newServer{{address = "{upstream.address}"}}:setUp()' if upstream else "",
        *lines, ""]))
    return config


def start_dnsdist(lab, program, upstream, *lines, **options):
    """With two threads each for UDP and TCP. With no `lines`, its only rule is the plug-in's."""
    port = free_port()
    config = dnsdist_config(lab, upstream, lines or [setup_line("dnsdist", lab)], port)
    argv = [program, "--supervised", "--disable-syslog", "--config", config]
    return _start(lab, Peer, argv, port, library_host_environment(), **options)


def start_knot(lab, upstream, *lines, anchor=None):
    """`lines` come before the rule that forwards to the upstream. By default they are the plug-in's."""
    folder, port = _folder(lab, "knot"), free_port()
    (folder / "kresd.conf").write_text("\n".join([
        'for _, name in ipairs{"priming", "detect_time_skew", "ta_signal_query"} do modules.unload(name) end',
        'trust_anchors.remove(".")',
        f'trust_anchors.add("{anchor}")' if anchor else "",
        f'net.listen("127.0.0.1", {port})',
        f'cache.open(10 * MB, "lmdb://{folder}/lmdb")',
        *(lines or [setup_line("knot", lab)]),
        f'local forward = policy.FORWARD("127.0.0.1@{upstream.port}")',
        'policy.add(policy.suffix(policy.DENY, policy.todnames{"localhost."}))',
        "policy.add(policy.all(forward))", ""]))
    argv = [require("kresd"), "--noninteractive", "--config", folder / "kresd.conf", folder]
    return _start(lab, Knot, argv, port, library_host_environment())


def start_cachedb(lab, listen=None):
    """larder-cachedb, by default on a Unix socket. Its `listen` says where."""
    listen = str(listen or _folder(lab, "cachedb") / "socket")
    argv = [lab.binary("larder-cachedb"), "--listen", listen]
    cachedb = lab._start(Larderd(argv, lab._log_path("cachedb"), lab._environment(None)))
    cachedb.listen = listen
    return cachedb


def start_unbound(lab, upstream, listen, server="", cachedb="", anchor=None):
    """`server` and `cachedb` are more settings for those clauses."""
    folder, port = _folder(lab, "unbound"), free_port()
    host, _, redis_port = listen.rpartition(":")
    backend = f"redis-server-host: {host} redis-server-port: {redis_port}" if host else f'redis-server-path: "{listen}"'
    (folder / "unbound.conf").write_text(f"""
        server:
            interface: 127.0.0.1@{port}
            username: "" chroot: "" pidfile: "" directory: "{folder}" use-syslog: no
            num-threads: 2
            # On a crowded machine it would drop a reply after 1.9 s, and repeat a query after 50 ms.
            discard-timeout: 0 infra-cache-min-rtt: 2000 unknown-server-time-limit: 2000
            do-not-query-localhost: no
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
        forward-zone:
            name: "."
            forward-addr: 127.0.0.1@{upstream.port}
    """)
    return _start(lab, Unbound, [debian13("unbound"), "-d", "-c", folder / "unbound.conf"], port)
