"""The daemons that most tests need. Start them through a Lab."""

from bench.lab.network import ask_raw, endpoint
from .control import let_larderd_catch_up
from .environment import require
from .messages import ask, make_query
from .process import Process, run


class DnsServer(Process):
    """What a reply stored is in the cache by the time that ask() returns, however late larderd is."""

    def __init__(self, argv, log_path, env, port, host="127.0.0.1", **options):
        super().__init__(argv, log_path, env, **options)
        self._cache_dir = env["LARDER_DIR"]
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
    def workers(self):
        return self.children()


class Nsd(DnsServer):
    def is_ready(self):
        assert "errors" not in self.log, f"NSD refused a zone:\n{self.log}"
        return "nsd started" in self.log and self.ask_raw(make_query("version.server", "TXT", rdclass="CH").to_wire())

    def count(self):
        """Returns how many queries have arrived, less the probes of is_ready()."""
        text = run(require("nsd-control"), "-c", self.argv[-1], "stats_noreset").stdout
        stats = dict(line.split("=") for line in text.splitlines())
        return int(stats["num.queries"]) - int(stats.get("num.class.CH", 0))
