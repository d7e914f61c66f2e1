"""One test's processes and folders."""

import contextlib
import copy
import json
import tempfile
from pathlib import Path

from .control import let_larderd_catch_up
from .environment import BUILD, binary, endpoint, free_port, wait_until
from .fake_upstream import FakeUpstream
from .process import Process, run
from .programs import Larderd, Nsd, Resolver


class Lab:
    """Everything started through a lab uses its cache directory, by way of $LARDER_DIR, and ends with it."""

    open_labs = []

    def __enter__(self):
        self._cleanup = contextlib.ExitStack()
        self.processes = []
        self.prefix = BUILD
        self.path = self._temporary_folder("/tmp")  # Short, because sockets live here.
        self.cache_dir = self.new_cache_dir()
        Lab.open_labs.append(self)
        return self

    def __exit__(self, *_):
        Lab.open_labs.remove(self)
        self._cleanup.close()

    def using(self, prefix):
        """The same lab and cache, but with the programs in the bin/ of another prefix."""
        view = copy.copy(self)
        view.prefix = prefix
        return view

    def binary(self, name):
        return binary(name, self.prefix)

    def new_cache_dir(self):
        """An empty directory in /dev/shm, for a second cache."""
        return self._temporary_folder("/dev/shm")

    def start(self, *argv, env=None, **options):
        """Any program, in the background."""
        return self._start(Process(argv, self._log_path(Path(argv[0]).name), self._environment(env), **options))

    def run(self, *argv, env=None, **options):
        """Any program, to its end."""
        return run(*argv, env=self._environment(env), **options)

    def cli(self, *arguments, **options):
        return self.run(self.binary("larder"), *arguments, **options)

    def stats(self):
        """The command waits only a moment for larderd, so it is run again if a live one was late."""
        def whole_stats():
            stats = json.loads(self.cli("stats", "--json").stdout)
            return (stats["server"] or not let_larderd_catch_up(self.cache_dir)) and stats
        return wait_until(whole_stats, "larderd to answer `larder stats`")

    def larderd(self, *flags, size="8M", wait=True, env=None, **options):
        argv = [self.binary("larderd"), *(["--size", size] if size else []), *flags]
        return self._start(Larderd(argv, self._log_path("larderd"), self._environment(env), **options), wait)

    def resolver(self, upstream, *flags, workers=1, host="127.0.0.1", port=None, wait=True, env=None, **options):
        """`upstream` is a server or its address. With `upstream` or `workers` None, that flag is left out."""
        port = port or free_port()
        argv = [self.binary("larder-resolver"), "--listen", endpoint(host, port), *flags]
        if upstream:
            argv += ["--upstream", getattr(upstream, "address", upstream)]
        if workers:
            argv += ["--workers", workers]
        resolver = Resolver(argv, self._log_path("resolver"), host, port, env=self._environment(env), **options)
        return self._start(resolver, wait)

    def nsd(self, zones, port=None):
        """`zones` maps each origin to its text. A zone with no SOA gets one, an NS record and $TTL 300."""
        folder = Path(tempfile.mkdtemp(prefix="nsd-", dir=self.path))
        return self._start(Nsd(zones, folder, self._log_path("nsd"), port or free_port()))

    def upstream(self, handler=None, **options):
        """By default it answers each A query with 192.0.2.1 and a TTL of 300."""
        return self._cleanup.enter_context(contextlib.closing(FakeUpstream(handler, **options)))

    def _temporary_folder(self, parent):
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="larder-test-", dir=parent)))

    def _environment(self, extra):
        return {"LARDER_DIR": self.cache_dir, **(extra or {})}

    def _log_path(self, name):
        return self.path / f"{name}-{len(self.processes)}.log"

    def _start(self, process, wait=True):
        self.processes.append(process)
        self._cleanup.callback(process.close)
        return process.start(wait)
