"""Builds programs on liblarder outside the checkout, and checks that they work."""

import shutil

import dns.message
import pytest

from bench.lab.environment import BUILD, ROOT, wait_until
from bench.lab.network import free_port
from .environment import SANITIZED, binary, require
from .messages import ask, make_query, rdata
from .programs import Resolver

unsanitized_only = pytest.mark.skipif(SANITIZED, reason="a sanitized build is never installed or shipped")


def build_consumer(lab, *settings):
    """Builds tests/system/consumer in the lab, and returns the folder that has its programs."""
    source = shutil.copytree(ROOT / "tests/system/consumer", lab.path / "consumer")
    shutil.copy(ROOT / "client/lib/examples/resolver.c", source)
    lab.run(require("cmake"), "-S", source, "-B", source / "build", *settings)
    lab.run("cmake", "--build", source / "build", timeout=500)
    return source / "build"


def build_example(lab, name):
    """Installs larder in the lab, and builds an example against the installed header and library alone."""
    if SANITIZED:
        return binary(f"example-{name}")
    prefix = lab.path / "prefix"
    lab.run(require("cmake"), "--install", BUILD, "--prefix", prefix)
    libdir = next(prefix.rglob("liblarder.so")).parent
    flags = lab.run(require("pkg-config"), "--cflags", "--libs", "larder",
                    env={"PKG_CONFIG_LIBDIR": libdir / "pkgconfig"}).stdout.split()
    lab.run("cc", prefix / f"share/doc/larder/examples/{name}.c", *flags, f"-Wl,-rpath,{libdir}", "-o", lab.path / name)
    return lab.path / name


def start_example(program, lab, upstream, workers=1, stale=0, tag="", ecs=False):
    """Starts a build of workers.c."""
    port = free_port()
    return lab.start(program, "-w", workers, "-s", stale, "-t", tag, *["-e"] * ecs, port, upstream.host,
                     upstream.port, kind=Resolver, port=port, ready="ready")


def check_example_resolver(lab, program, **options):
    """Leaves www.example. in the lab's cache, whose larderd must be running."""
    upstream = lab.upstream()
    for _ in "a miss, then kill -9", "a hit":
        port = free_port()
        resolver = lab.start(program, port, upstream.host, upstream.port, **options)
        resolver.wait_for_log("ready")
        assert rdata(ask(port, "www.example.")) == ["192.0.2.1"]
        wait_until(lambda: lab.cli("get", "www.example.", check=False).returncode == 0, "the answer to be stored")
        resolver.kill()
    assert upstream.count() == 1


def check_consumer(lab, folder):
    lab.larderd()
    query = make_query("WWW.example.").to_wire()
    assert lab.run(folder / "answer", input=query, text=False, check=False).returncode == 1
    check_example_resolver(lab, folder / "resolver")
    reply = lab.run(folder / "answer", input=query, text=False).stdout
    assert rdata(dns.message.from_wire(reply)) == ["192.0.2.1"]
