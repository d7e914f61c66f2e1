"""What the tests against released versions share.

A `side` is a lab with one version's programs: `old` has a release's, and `lab` has today's. Both use the same cache.
"""

import json
import re
from collections import namedtuple

import dns.edns

from bench.lab.process import LARDER_READY
from cachedb import support as cachedb_support
from cli.support import address, denial, load, numbered, objects, response, subnet
from harness import BUILD, free_port, require, run, wait_until
from harness.peers import library_host_environment, start_cachedb
from harness.programs import Resolver

TTL = 3000
WWW = "www.example."
BYSTANDERS = 500

Entry = namedtuple("Entry", "name type tag subnet unbound marks records")


def entries(side, *command):
    """Returns what `larder dump`, or another command, shows. TTLs are rounded up to 1,000 s, so that time changes
    nothing."""
    def entry(shown):
        records = sorted((section, record["name"], -(-record["ttl"] // 1000), record["type"], record["data"])
                         for section in ("answer", "authority", "additional") for record in shown[section])
        errors = [(error["code"], error["text"]) for error in shown["errors"]]
        return Entry(shown["name"], shown["type"], shown.get("tag", ""), shown.get("subnet", ""),
                     shown.get("unbound", False), json.dumps([shown[key] for key in ("rcode", "ad", "cd", "asked")]
                                                             + errors), tuple(records))
    return sorted(map(entry, objects(side, *(command or ["dump"]))))


def is_denial(entry):
    return all(section != "answer" for section, *_ in entry.records)


def store_types_and_tags(side, name=WWW):
    """Stores entries of `name` that differ in type, tag and CD, and returns how many."""
    signature = f"{name} {TTL} RRSIG MX 13 2 {TTL} 20900101000000 20200101000000 1 example. AAAA"
    untagged = [
        address(name, ttl=TTL),
        address(name, "192.0.2.2", ttl=TTL, cd=True),
        response(name, "AAAA", f"{name} {TTL} AAAA 2001:db8::1", f"{name} {TTL} AAAA 2001:db8::2", ad=True),
        response(name, "TXT", *(f'{name} {TTL} TXT "{number} {"x" * 200}"' for number in range(20))),
        response(name, "MX", f"{name} {TTL} MX 10 mail.example.", signature, ad=True, do=True,
                 additional=[f"mail.example. {TTL} A 192.0.2.25"]),
        response(name, "TYPE65280", rf"{name} {TTL} TYPE65280 \# 2 c00c",
                 options=[dns.edns.GenericOption(15, b"\0\0a remark")]),
        denial(name, "SRV", rcode="NOERROR")]
    tagged = [address(name, "192.0.2.3", ttl=TTL), denial(name, "CAA", rcode="NOERROR")]
    tags = ["blue", "x" * 64]
    load(side, untagged)
    for tag in tags:
        load(side, tagged, "--tag", tag)
    return len(untagged) + len(tags) * len(tagged)


def store_subnets(side, name=WWW):
    scopes = [("198.51.100.0", 24, 24), ("203.0.0.0", 24, 16), ("2001:db8::", 56, 48), ("192.0.2.0", 24, 0)]
    load(side, [address(name, "192.0.2.4", ttl=TTL, options=subnet(*scope)) for scope in scopes])
    return len(scopes)


def store_unbound_entries(side, name=WWW):
    cachedb = start_cachedb(side)
    client = cachedb_support.Client(cachedb)
    assert client("SET", cachedb_support.key(name), cachedb_support.value(name.rstrip("."), ttl=TTL)) == "+OK"
    client.get(cachedb_support.key(name))
    assert cachedb.terminate() == 0
    return 1


def store_neighbours(side):
    """Stores names above, below and beside WWW, and many in another zone."""
    alias = response("alias.example.", "A", f"alias.example. {TTL} CNAME host.example.",
                     f"host.example. {TTL} A 192.0.2.5")
    responses = [address("example.", ttl=TTL), address(f"a.{WWW}", ttl=TTL), denial("absent.example."), alias,
                 *numbered(address("000000.example.net.", ttl=TTL), BYSTANDERS)]
    load(side, responses)
    return len(responses)


# A cache with subnets' or Unbound's entries may be searched in another way than one without, so tests try both.
DIRECT_KINDS = (store_types_and_tags, store_neighbours)
ALL_KINDS = (*DIRECT_KINDS, store_subnets, store_unbound_entries)
KINDS = {"types and tags": DIRECT_KINDS, "subnets and Unbound's too": ALL_KINDS}


def fill(side, kinds=ALL_KINDS):
    """Fills an empty cache, and returns its entries."""
    count = sum(store(side) for store in kinds)
    stored = entries(side)
    assert len(stored) == count
    return stored


def check_healthy(side):
    """Checks that no program has found damage, and that larderd has refused no client."""
    side.cli("verify")
    stats = side.stats()
    assert (stats["damaged"], stats["refused_clients"], stats["dropped_inserts"]) == (0, 0, 0)
    for process in side.processes:
        assert not re.search(r"damage(?<!\b0 damage)", process.log), process.log


def compile_against(release, source, program, static=False):
    """Builds a program on the release's headers and library. A dynamic one has no path to its library."""
    compiler = [require("c++"), "-std=c++20"] if source.suffix == ".cpp" else [require("cc")]
    library = [release.prefix / "lib/liblarder.a", "-lstdc++", "-lm", "-pthread"] if static else [
        f"-L{release.prefix}/lib", "-llarder"]
    run(*compiler, f"-I{release.prefix}/include", source, *library, "-o", program)
    return program


def library_of(side):
    """Returns the environment in which a dynamically linked program gets that side's liblarder.so."""
    return {"LD_LIBRARY_PATH": side.prefix / "lib", **(library_host_environment() if side.prefix == BUILD else {})}


def start_example(lab, program, upstream, env=None):
    """Starts the library's example resolver."""
    port = free_port()
    return lab.start(program, port, upstream.host, upstream.port, kind=Resolver, port=port, ready=LARDER_READY, env=env)


def wait_for_names(side, names):
    wait_until(lambda: set(names) <= {entry.name for entry in entries(side)}, f"the cache to have {sorted(names)}")
