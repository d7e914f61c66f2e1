"""The daemons that most tests need. Start them through a Lab."""

import re

from .control import let_larderd_catch_up
from .environment import endpoint, require
from .messages import ask, ask_raw, make_query
from .process import Process, run

_READY = re.compile(r"\bready\b")


class Larderd(Process):
    def is_ready(self):
        return _READY.search(self.log)


class DnsServer(Process):
    """What a reply stored is in the cache by the time that ask() returns, however late larderd is."""

    def __init__(self, argv, log_path, host, port, env=None, **options):
        super().__init__(argv, log_path, env, **options)
        self._cache_dir = env and env["LARDER_DIR"]
        self.host = host
        self.port = port
        self.address = endpoint(host, port)

    def ask(self, question, rdtype="A", **options):
        return self._once_stored(ask(self.port, question, rdtype, **{"host": self.host, **options}))

    def ask_raw(self, wire, **options):
        return self._once_stored(ask_raw(self.port, wire, **{"host": self.host, **options}))

    def _once_stored(self, reply):
        if self._cache_dir:
            let_larderd_catch_up(self._cache_dir)
        return reply


class Resolver(DnsServer):
    def is_ready(self):
        return _READY.search(self.log)

    def workers(self):
        return self.children()


class Nsd(DnsServer):
    """NSD on loopback, with no rate limit."""

    def __init__(self, zones, folder, log_path, port):
        self._config = folder / "nsd.conf"
        config = f"""
            server:
                ip-address: 127.0.0.1@{port}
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
        """
        for number, (origin, text) in enumerate(zones.items()):
            if not re.search(r"\sSOA\s", text):
                text = f"$TTL 300\n@ SOA ns hostmaster 1 3600 600 86400 300\n@ NS ns\nns A 127.0.0.1\n{text}"
            (folder / f"{number}.zone").write_text(text + "\n")
            config += f'\nzone:\n  name: "{origin}"\n  zonefile: {number}.zone\n'
        self._config.write_text(config)
        super().__init__([require("nsd"), "-d", "-c", self._config], log_path, "127.0.0.1", port)

    def is_ready(self):
        assert "errors" not in self.log, f"NSD refused a zone:\n{self.log}"
        return "nsd started" in self.log and self.ask_raw(make_query("version.server", "TXT", rdclass="CH").to_wire())

    def count(self):
        """How many queries have arrived, less the probes of is_ready()."""
        text = run(require("nsd-control"), "-c", self._config, "stats_noreset").stdout
        stats = dict(line.split("=") for line in text.splitlines())
        return int(stats["num.queries"]) - int(stats.get("num.class.CH", 0))
