"""Programs that were compiled against a release's headers, on either version's library and larderd."""

from pathlib import Path

import dns.flags
import dns.message
import pytest

from cli.support import SOA, address, response
from harness import ROOT, make_query, rdata, require, run
from releases.support import WWW, check_healthy, compile_against, library_of, start_example, wait_for_names

# A compiled program has these values from larder.h built in.
OK, MISS, UNCACHEABLE, MALFORMED = "0", "1", "2", "-1"
MIN_TTL, MAX_TTL, MAX_NEGATIVE_TTL, MAX_UDP_SIZE = 1, 2, 3, 4

CALLS = ROOT / "tests/system/consumer/calls.cpp"


@pytest.fixture(scope="module")
def calls(module_lab, release):
    return compile_against(release, CALLS, module_lab.path / f"calls-{release.version}")


@pytest.fixture(params=["old library, new larderd", "new library, old larderd", "new library, new larderd"])
def library(request, lab, old):
    """Returns the version whose library the test uses, with larderd running."""
    (old if "old larderd" in request.param else lab).larderd()
    return old if "old library" in request.param else lab


def query(name, rdtype="A", **options):
    return make_query(name, rdtype, **options).to_wire().hex()


def lookups(line):
    """Returns the status and the reply of each lookup in a line of the program's output."""
    pairs = (lookup.split(" ") for lookup in line.split(",")[:-1])
    return [(status, reply and dns.message.from_wire(bytes.fromhex(reply))) for status, reply in pairs]


def make_calls(library, calls, *lines):
    output = library.run(calls, input="".join(f"{line}\n" for line in lines), env=library_of(library)).stdout
    assert output.count("\n") == len(lines)
    return [line.strip() for line in output.splitlines()]


def test_a_cpp_program_stores_and_looks_up_alone_in_batches_and_by_tag(library, calls):
    stored = f"{OK} {OK}"
    assert make_calls(
        library, calls, f"udp {query(WWW)}", f"store {address(WWW).hex()}",
        "tag blue", f"udp {query(WWW)}", f"store {address('other.example.').hex()}",
        f"store {address(WWW, '192.0.2.2').hex()}",
        "tag", f"store_without_ticket {address('b.example.', '192.0.2.3').hex()}", "maintain",
    ) == [f"{MISS} ,", stored, "", f"{MISS} ,", f"{MALFORMED} {OK}", stored, "", stored, ""]

    questions = [query(WWW), query("absent.example."), "00", query(WWW, "TXT", rdclass="CH"), query("b.example.")]
    batch, _, tagged, texts = make_calls(library, calls, f"batch {' '.join(questions)}", "tag blue",
                                         f"tcp {query(WWW)}", "texts")
    hits, batch = batch.split(",", 1)
    assert hits == "2"
    assert [(status, reply and rdata(reply)) for status, reply in lookups(batch + tagged)] == [
        (OK, ["192.0.2.1"]), (MISS, ""), (MALFORMED, ""), (UNCACHEABLE, ""), (OK, ["192.0.2.3"]), (OK, ["192.0.2.2"])]
    version, status_text = texts.split(" ", 1)
    assert version == library.cli("--version").stdout.split()[-1] and status_text
    check_healthy(library)


def test_each_option_of_a_cpp_program_has_its_effect(library, calls):
    responses = [address("low.example.", ttl=10), address("high.example.", ttl=86400),
                 response("absent.example.", "A", authority=[SOA.replace("300", "9000")], rcode="NXDOMAIN"),
                 response(WWW, "TXT", *(f"{WWW} 3000 TXT {number}{'x' * 200}" for number in range(4)))]
    large = query(WWW, "TXT", use_edns=0, payload=4096)
    output = make_calls(
        library, calls, f"option {MIN_TTL} 1000", f"option {MAX_TTL} 5000", f"option {MAX_NEGATIVE_TTL} 3000",
        f"option {MAX_UDP_SIZE} 600", *(f"store_without_ticket {wire.hex()}" for wire in responses),
        *(f"udp {query(name + '.example.')}" for name in ("low", "high", "absent")), f"udp {large}", f"tcp {large}")
    low, high, absent, by_udp, by_tcp = (reply for _, reply in lookups("".join(output[-5:])))
    for rrset, ttl in (low.answer[0], 1000), (high.answer[0], 5000), (absent.authority[0], 3000):
        assert ttl - 500 < rrset.ttl <= ttl
    assert by_udp.flags & dns.flags.TC and len(rdata(by_tcp)) == 4


def check_example(lab, program, env=None):
    upstream = lab.upstream()
    first, second = (start_example(lab, program, upstream, env) for _ in range(2))
    assert rdata(first.ask(WWW)) == ["192.0.2.1"]
    wait_for_names(lab, [WWW])
    assert rdata(second.ask(WWW)) == ["192.0.2.1"]
    assert upstream.count() == 1
    check_healthy(lab)
    return Path(f"/proc/{first.pid}/maps").read_text()


def test_the_c_example_resolves(lab, release, library):
    program = compile_against(release, release.source / "client/example/resolver.c", lab.path / "example")
    assert f"{library.prefix.resolve()}/lib/liblarder.so" in check_example(lab, program, library_of(library))


def test_the_c_example_that_was_linked_statically_resolves(lab, release):
    program = compile_against(release, release.source / "client/example/resolver.c", lab.path / "example", static=True)
    lab.larderd()
    assert "liblarder.so" not in check_example(lab, program)


def test_the_sources_compile_against_todays_headers(release):
    flags = ["-fsyntax-only", "-Wall", "-Werror", f"-I{ROOT}/client/lib/include"]
    run(require("cc"), *flags, release.source / "client/example/resolver.c")
    run(require("c++"), "-std=c++20", *flags, release.source / "tests/system/consumer/answer.cpp")
