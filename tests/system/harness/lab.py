"""One test's processes and folders."""

import copy
import json
import re
from pathlib import Path

from bench.lab import peers
from bench.lab.environment import BUILD, wait_until
from bench.lab.network import endpoint, free_port
from bench.lab.process import LARDER_READY
from bench.lab.scope import Scopes
from .control import let_larderd_catch_up
from .environment import binary, require
from .fake_upstream import FakeUpstream
from .process import Process, run
from .programs import Nsd, Resolver

_ZONE_APEX = "$TTL 300\n@ SOA ns hostmaster 1 3600 600 86400 300\n@ NS ns\nns A 127.0.0.1\n"


class Lab(Scopes):
    """Everything started through a lab uses its cache directory, by way of $LARDER_DIR, and ends with it."""

    open_labs = []

    def __enter__(self):
        self._scope = self.scope()
        self._scope.__enter__()
        self.processes = []
        self.prefix = BUILD
        self.path = self.folder("/tmp")  # The path of a Unix socket in here must be short.
        self.cache_dir = self.new_cache_dir()
        Lab.open_labs.append(self)
        return self

    def __exit__(self, *_):
        Lab.open_labs.remove(self)
        self._scope.__exit__(None, None, None)

    def using(self, prefix):
        """Returns the same lab and cache, but with the programs in the bin/ of another prefix."""
        view = copy.copy(self)
        view.prefix = prefix
        return view

    def binary(self, name):
        return binary(name, self.prefix)

    def new_cache_dir(self):
        """Makes an empty directory in /dev/shm, for a second cache."""
        return self.folder()

    def new_folder(self):
        """Makes an empty folder within `path`."""
        return self.folder(self.path)

    def start(self, *argv, kind=Process, wait=True, env=None, **options):
        """Starts any program in the background. The options go to the class `kind`."""
        log_path = self.path / f"{Path(argv[0]).name}-{len(self.processes)}.log"
        process = kind(argv, log_path, self._environment(env), **options)
        self.processes.append(process)
        self.at_scope_exit(process.close)
        return process.start(wait)

    def start_peer(self, command, **options):
        """Starts a command from bench.lab.peers, or skips the test if its program is missing."""
        return self.start(require(str(command[0])), *command[1:], **options)

    def run(self, *argv, env=None, **options):
        """Runs any program to its end."""
        return run(*argv, env=self._environment(env), **options)

    def cli(self, *arguments, **options):
        return self.run(self.binary("larder"), *arguments, **options)

    def stats(self):
        """Returns `larder stats`. The command waits only briefly for larderd, so it is repeated if larderd was late."""
        def whole_stats():
            stats = json.loads(self.cli("stats", "--json").stdout)
            return (stats["server"] or not let_larderd_catch_up(self.cache_dir)) and stats
        return wait_until(whole_stats, "larderd to answer `larder stats`")

    def diagnosis(self, check):
        """Returns what `larder doctor` makes of one check."""
        lines = self.cli("doctor", "--json", check=False).stdout.splitlines()
        return next(row for row in map(json.loads, lines) if row["check"] == check)

    def larderd(self, *flags, size="8M", **options):
        return self.start(self.binary("larderd"), *(["--size", size] if size else []), *flags, ready=LARDER_READY,
                          **options)

    def resolver(self, upstream, *flags, workers=1, host="127.0.0.1", port=None, **options):
        """`upstream` is a server or its address. With `upstream` or `workers` None, that flag is left out."""
        port = port or free_port()
        argv = [self.binary("larder-resolver"), "--listen", endpoint(host, port), *flags]
        if upstream:
            argv += ["--upstream", getattr(upstream, "address", upstream)]
        if workers:
            argv += ["--workers", workers]
        return self.start(*argv, kind=Resolver, host=host, port=port, ready=LARDER_READY, **options)

    def nsd(self, zones, port=None):
        """`zones` maps each origin to its text. A zone with no SOA gets one, an NS record and $TTL 300."""
        port = port or free_port()
        zones = {origin: text if re.search(r"\sSOA\s", text) else _ZONE_APEX + text for origin, text in zones.items()}
        return self.start_peer(peers.nsd(self.new_folder(), port, zones), kind=Nsd, port=port, env={"LARDER_DIR": ""})

    def upstream(self, handler=None, **options):
        """Starts a FakeUpstream. By default it answers each A query with 192.0.2.1 and a TTL of 300."""
        upstream = FakeUpstream(handler, **options)
        self.at_scope_exit(upstream.close)
        return upstream

    def _environment(self, extra):
        return {"LARDER_DIR": self.cache_dir, **(extra or {})}
