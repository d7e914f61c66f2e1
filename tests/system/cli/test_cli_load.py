"""larder load, in each format, and dumps that load back."""

import codecs
import gzip
import json
import re
import select
import struct
import subprocess
import time

import dns.edns
import dns.name
import dns.rdatatype
import dns.zone
import pytest

from bench.lab import peers
from cli.support import (SOA, address, contents, denial, load, numbered, objects, on_terminal, one_line_error,
                         questions, read_terminal, records, response, subnet, wire_dump, wire_file)
from harness import ask, binary, data_file, free_port, make_query, require, wait_until

SIGNATURE = "RRSIG A 13 2 300 20300101000000 20200101000000 1 example. AAAA"

ZONE = f"""\
$ORIGIN example.
$TTL 1h
@   IN SOA ns admin ( 1 ; serial
        2h 3 4
        5 )
    MX 10 mail
www 300 IN A 192.0.2.1 ; a comment
txt IN 60 TXT "a;b (c" plain
www IN 300 A 192.0.2.2
    300 {SIGNATURE}
"""


@pytest.fixture(scope="module")
def server(module_lab):
    module_lab.larderd()
    return module_lab


@pytest.fixture
def cache(server):
    server.cli("purge", "--all")
    return server


def fill_with_every_variant(lab):
    load(lab, [
        response("signed.example.", "A", "signed.example. 300 A 192.0.2.1", f"signed.example. 300 {SIGNATURE}",
                 ad=True, do=True),
        address("unchecked.example.", cd=True),
        address("near.example.", options=subnet("198.51.100.0", 24, 20)),
        address("near.example.", "192.0.2.2", options=subnet("2001:db8::", 48, 56)),
        address("anywhere.example.", options=subnet("198.51.100.0", 24, 0)),
        address("why.example.", options=[dns.edns.EDEOption(15, 'a "b" \\ ;\né'), dns.edns.EDEOption(4000)]),
        denial("gone.example."),
        response("example.", "MX", "example. 300 MX 0 mail.example.", authority=["example. 900 NS ns.example."],
                 additional=["mail.example. 600 A 192.0.2.9"]),
        response(r"\$\@\"\(\;\.\032\200.example.", "TXT", r'\$\@\"\(\;\.\032\200.example. 300 TXT "" "\000;(\"\\"'),
        response("big.example.", "TXT", *(f"big.example. 300 TXT {n:0250}" for n in range(240))),
    ])
    load(lab, [address("tagged.example.")], "--tag", 'a "b" \\065 ;é\n')


def dump_and_load(lab, form, change=lambda dump: dump):
    dump = lab.cli("dump", "--format", form, text=False).stdout
    lab.cli("purge", "--all")
    assert load(lab, change(dump)).report["format"] == form


@pytest.mark.parametrize("form", ["text", "json", "wire"])
def test_a_dump_loads_back_whole(cache, form):
    fill_with_every_variant(cache)
    before = contents(cache, *(["--tag", ""] if form == "wire" else []))
    assert len(before) == (10 if form == "wire" else 11)
    assert {entry.get("subnet") for entry in before} == {None, "any", "198.51.96.0/20", "only:2001:db8::/48"}
    dump_and_load(cache, form, gzip.compress)
    assert contents(cache) == before


def as_jq_prints_it(dump):
    return json.dumps([json.loads(line) for line in dump.splitlines()], indent=2, sort_keys=True).encode()


@pytest.mark.parametrize("form, change", [
    ("text", lambda dump: codecs.BOM_UTF8 + dump.replace(b"\n", b" \r\n")),
    ("text", lambda dump: b"; notes\n\n" + dump.replace(b"\t", b"  ").replace(b"ENTRY: ", b"entry:\t").strip()),
    ("text", lambda dump: dump.decode().encode("utf-16")),
    ("json", lambda dump: codecs.BOM_UTF8 + dump.replace(b"\n", b"\r\n\r\n")),
    ("json", as_jq_prints_it),
])
def test_a_dump_loads_as_people_save_it(cache, form, change):
    fill_with_every_variant(cache)
    before = contents(cache)
    dump_and_load(cache, form, change)
    assert contents(cache) == before


def dated(dump, seconds_ago):
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", time.strftime("%FT%TZ", time.gmtime(time.time() - seconds_ago)), dump)


@pytest.mark.parametrize("form", ["text", "json"])
def test_ttls_age_from_the_time_of_the_dump_and_never_grow(cache, form):
    def ttl_after_loading(text, *flags):
        load(cache, text, *flags)
        return objects(cache, "get", "www.example")[0]["ttl"]

    load(cache, [address("www.example.", ttl=1000)])
    dump = cache.cli("dump", "--format", form).stdout
    assert 500 < ttl_after_loading(dated(dump, 400)) <= 600
    assert 900 < ttl_after_loading(dated(dump, -400)) <= 1000
    assert 900 < ttl_after_loading(dated(dump, 5000), "--no-aging") <= 1000

    result = load(cache, dated(dump, 1002))
    assert result.report["stored"] == 0 and "expired" in result.stderr
    assert objects(cache, "get", "www.example")[0]["ttl"] > 900


@pytest.mark.parametrize("form", ["text", "json", "wire"])
def test_a_cut_dump_gives_its_whole_entries_and_no_part_of_one(cache, form):
    load(cache, [response(name, "A", f"{name} 300 A 192.0.2.11", f"{name} 300 A 192.0.2.12") for name in ("a.", "b.")])
    dump = cache.cli("dump", "--format", form, text=False).stdout
    cache.cli("purge", "--all")
    result = load(cache, dump[:-1] if form == "wire" else dump[:dump.rindex(b"192.0.2.1") + 9], check=False)
    assert (result.returncode, result.report["stored"], result.report["unreadable"]) == (1, 1, 1)
    assert [records(entry) for entry in objects(cache, "dump")] == [["192.0.2.11", "192.0.2.12"]]


def test_a_broken_json_line_costs_only_itself(cache):
    load(cache, numbered(address("000000.example."), 5))
    lines = cache.cli("dump", "--json").stdout.splitlines()
    lines[1] = lines[1][:lines[1].index('"answer"')]
    lines[3] = re.sub(r'"ttl":\d+', '"ttl":-1', lines[3])
    result = load(cache, "\n".join(lines), check=False)
    assert (result.returncode, result.report["stored"]) == (1, 3)
    assert re.findall(r"line (\d)", result.stderr) == ["2", "4"]


def test_a_wire_load_says_what_it_skipped_and_why(cache):
    result = load(cache, [b"noise", address("a.example."), address("b.example.", ttl=0),
                          response("c.example.", "A", rcode="SERVFAIL"), address("d.example.")[:-1]], check=False)
    assert (result.returncode, result.report["stored"], len(result.report["reasons"])) == (1, 1, 2)
    assert sorted(re.findall(r"message (\d)", result.stderr)) == ["1", "3", "4", "5"]


def test_a_load_far_larger_than_the_ring_drops_nothing_and_tells_of_evictions(lab):
    lab.larderd()
    data = wire_file(numbered(response("000000.example.", "TXT", f"000000.example. 300 TXT {'x' * 250}"), 50000))
    result = lab.cli("load", "-", input=data, text=False)
    stats = lab.stats()
    assert (stats["inserts"], stats["dropped_inserts"]) == (50000, 0)
    assert f"evicted {stats['evictions']:,} entries" in result.stderr.decode()


def test_a_long_load_shows_progress_on_a_terminal(cache):
    batch = wire_file(numbered(address("000000.example."), 2048))
    with on_terminal(cache, "load", "-", stdin=subprocess.PIPE) as (process, terminal):
        wait_until(lambda: process.stdin.write(batch) and select.select([terminal], [], [], 0)[0], "progress")
        process.stdin.close()
        assert re.fullmatch(rb"(\r\x1b\[Kloading: [\d,]+ entries)+\r\x1b\[Kstored .*\n", read_terminal(terminal))


def test_cut_gzip_gives_what_came_before(cache):
    zone = "".join(f"h{n}.example. 300 A 192.0.2.111\n" for n in range(5000))
    result = load(cache, gzip.compress(zone.encode())[:-3000], check=False)
    assert result.returncode == 1 and "gzip data is cut short" in result.stderr
    assert {data for entry in objects(cache, "dump") for data in records(entry)} == {"192.0.2.111"}


@pytest.mark.parametrize("content, remark", [
    (b"\xfd7zXZ\0" + bytes(range(256)), "unpack it first"),
    ("example.com\nexample.net\n", "line 1"),
    ("@ 300 A 192.0.2.1\n", "--origin"),
    ("www.example. 300 CNAME host\n", "--origin"),
    ("x" * (9 << 20), "longer than 8 MiB"),
], ids=range(5))
def test_a_file_that_cannot_be_loaded_gets_one_line(cache, content, remark):
    assert remark in one_line_error(load(cache, content, check=False))
    assert questions(cache) == []


@pytest.mark.parametrize("text", [
    ZONE, "\ufeff" + ZONE.replace("\n", "\r\n").replace(" IN ", "\tin\t").replace("www", "WWW"),
    re.sub(r" (?!\(c)", "\u00a0", ZONE),
], ids=["plain", "windows", "web page"])
def test_a_zone_file_gives_an_answer_for_each_set(cache, text):
    assert load(cache, text).report["format"] == "zone"
    assert {(entry["name"], entry["type"]): records(entry) for entry in objects(cache, "dump")} == {
        ("example.", "SOA"): ["ns.example. admin.example. 1 7200 3 4 5"],
        ("example.", "MX"): ["10 mail.example."],
        ("www.example.", "A"): ["192.0.2.1", "192.0.2.2", SIGNATURE[6:]],
        ("txt.example.", "TXT"): ['"a;b (c" "plain"'],
    }
    (mx,) = objects(cache, "get", "example", "MX")
    assert mx["ttl"] + mx["age"] == 3600


def test_a_zone_file_with_no_origin_and_no_final_dots_has_whole_names(cache):
    load(cache, "example.com 300 SOA ns.example.com admin.example.com 1 2 3 4 5\nwww.example.com 300 A 192.0.2.1\n")
    assert questions(cache) == ["example.com. SOA", "www.example.com. A"]


def test_a_name_that_starts_like_a_comment_survives_a_text_dump(cache):
    load(cache, [address("#x.example.")])
    dump_and_load(cache, "text")
    assert questions(cache) == ["#x.example. A"]


def test_an_answer_from_a_slow_pipe_is_as_old_as_its_arrival(cache):
    first, late = (wire_file(responses) for responses in (numbered(address("000000.example."), 2), [address("late.")]))
    with subprocess.Popen([binary("larder"), "load", "-", "--dir", cache.cache_dir], stdin=subprocess.PIPE) as loader:
        loader.stdin.write(first)
        loader.stdin.flush()
        time.sleep(3)
        sent_at = time.monotonic()
        loader.stdin.write(late)
    (entry,) = objects(cache, "get", "late")
    assert entry["age"] <= time.monotonic() - sent_at + 1


def test_a_signed_zone_serves_clients_that_ask_for_signatures(lab):
    lab.larderd()
    load(lab, ZONE)
    upstream = lab.upstream()
    resolver = lab.resolver(upstream)
    assert len(resolver.ask("www.example.", "A", want_dnssec=True).answer) == 2
    assert len(resolver.ask("www.example.", "A").answer) == 1
    assert upstream.count() == 0


def test_a_zone_file_reports_each_bad_line_and_loads_the_rest(cache):
    lines = ["good 300 A 192.0.2.1", "a 300 A 192.0.2", "b 300 MX 70000 mail", "c 300 AA 1", 'd 300 TXT "open',
             "$INCLUDE other", "e 5x A 192.0.2.1", r"f 300 A \# 3 000000", "g 300 CH TXT chaos",
             "bücher 300 A 192.0.2.1"]
    result = load(cache, "\n".join(lines), "--origin", "Example", check=False)
    assert result.returncode == 1
    assert sorted(re.findall(r"line (\d+)", result.stderr)) == list("23456789")
    assert questions(cache) == ["good.example. A", "xn--bcher-kva.example. A"]


def test_a_fault_in_a_zone_file_does_not_change_the_meaning_of_other_lines(cache):
    zone = "$ORIGIN a.\n$TTL 300\nok A 192.0.2.1\nset A 192.0.2.1\nset A 192.0.2\n$TTL 5x\nlate A 192.0.2.1\n"
    assert "line 8" in one_line_error(load(cache, zone + "$ORIGIN b..\nwww 300 A 192.0.2.1\n", check=False))
    assert load(cache, zone, check=False).returncode == 1
    assert questions(cache) == ["ok.a. A"]


def udp(payload, source=53, destination=40000):
    return struct.pack("!4H", source, destination, 8 + len(payload), 0) + payload


def ipv4(payload, protocol=17, fragment=0):
    return struct.pack("!BBHHHBBH8x", 0x45, 0, 20 + len(payload), 0, fragment, 64, protocol, 0) + payload


def ipv6_with_options(payload):
    return struct.pack("!IHBB32x", 6 << 28, 8 + len(payload), 60, 64) + b"\x11" + bytes(7) + payload


def pcap(packets, link_type, when):
    return struct.pack(">IHHIIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, link_type) + b"".join(
        struct.pack(">4I", when, 0, len(packet), len(packet)) + packet for packet in packets)


def pcapng(packets, link_type, when):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<II", kind, 12 + len(body)) + body + struct.pack("<I", 12 + len(body))
    high, low = divmod(when * 10**6, 2**32)
    return (block(0x0a0d0d0a, struct.pack("<IHHq", 0x1a2b3c4d, 1, 0, -1))
            + block(1, struct.pack("<HHI", link_type, 0, 0))
            + b"".join(block(6, struct.pack("<5I", 0, high, low, len(p), len(p)) + p) for p in packets))


@pytest.mark.parametrize("write, link_type, header", [
    (pcap, 1, bytes(12) + b"\x08\0"), (pcapng, 1, bytes(12) + b"\x81\0\0\1\x08\0"), (pcap, 113, bytes(14) + b"\x08\0"),
    (pcapng, 276, b"\x08\0" + bytes(18)), (pcap, 101, b""), (pcap, 0, b"\0\0\0\2"),
], ids=["ethernet", "vlan", "sll", "sll2", "raw", "null"])
def test_a_capture_gives_its_udp_responses_aged(cache, write, link_type, header):
    packets = [ipv4(udp(make_query("a.example.").to_wire(), 40000, 53)),
               ipv4(udp(address("a.example."))) + bytes(6),
               ipv6_with_options(udp(address("b.example."), 5300)),
               ipv4(udp(address("c.example.")), fragment=0x2000),
               ipv4(udp(address("d.example.")))[:-2],
               ipv4(udp(address("printer.local."), 5353)),
               ipv4(bytes(40), protocol=6),
               ipv4(udp(address("e.example.", ttl=50)))]
    result = load(cache, gzip.compress(write([header + p for p in packets], link_type, int(time.time()) - 100)))
    assert questions(cache) == ["a.example. A", "b.example. A"]
    assert all(100 < entry["ttl"] <= 200 for entry in objects(cache, "dump"))
    assert re.findall(r"\(packets? (.*)\): (\w+ \w+)", result.stderr) == [
        ("1", "a query"), ("4", "an IP"), ("5", "cut short"), ("6, 7", "not DNS"), ("8", "expired since")]


def test_a_cut_capture_gives_its_whole_packets(cache):
    packets = [ipv4(udp(address(name))) for name in ("a.example.", "b.example.")]
    result = load(cache, pcap(packets, 101, when=0)[:-5], check=False)
    assert result.returncode == 1 and "packet 2: truncated" in result.stderr
    assert questions(cache) == ["a.example. A"]


def test_the_cache_of_a_real_unbound_moves_in(lab):
    def handler(request):
        if request.name == "gone.example.":
            return request.respond(authority=[SOA], rcode="NXDOMAIN")
        if request.rdtype == "MX":
            return request.respond("example. 300 MX 10 www.example.")
        return request.respond(*(["alias.example. 300 CNAME www.example."] if request.name == "alias.example." else []),
                               "www.example. 300 A 192.0.2.1", "www.example. 300 A 192.0.2.2")

    port = free_port()
    command = peers.unbound(lab.path, port, lab.upstream(handler).port, f"""
            verbosity: 1
            module-config: "iterator"
        remote-control:
            control-enable: yes
            control-interface: "{lab.path}/control"
        """)
    config = lab.start_peer(command, ready="start of service").argv[-1]
    for name, rdtype in ("alias.example.", "A"), ("gone.example.", "A"), ("example.", "MX"):
        ask(port, name, rdtype)
    lab.larderd()
    dump = lab.run(require("unbound-control"), "-c", config, "dump_cache").stdout
    assert load(lab, dump).report["format"] == "unbound"
    assert records(objects(lab, "get", "alias.example")[0]) == ["192.0.2.1", "192.0.2.2", "www.example."]
    assert records(objects(lab, "get", "example", "MX")[0]) == ["10 www.example."]
    assert objects(lab, "get", "gone.example")[0]["rcode"] == "NXDOMAIN"


def test_unbounds_verdicts_are_kept(cache):
    verdicts = {"unchecked": 0, "bogus": 1, "insecure": 3, "secure": 5}
    sets = "".join(f";rrset 300 1 0 8 {status}\n{name}.\t300\tIN\tA\t192.0.2.1\n" for name, status in verdicts.items())
    messages = "".join(f"msg {name}. IN A 33152 1 200 {status} 1 0 0 -1\n{name}. IN A 0\n"
                       for name, status in {**verdicts, "lost": 3}.items())
    result = load(cache, f"START_RRSET_CACHE\n{sets}END_RRSET_CACHE\nSTART_MSG_CACHE\n{messages}END_MSG_CACHE\nEOF\n")
    assert result.report["skipped"] == 2
    entries = objects(cache, "dump")
    assert {entry["name"]: (entry["ad"], entry["cd"], entry["ttl"] + entry["age"]) for entry in entries} == {
        "unchecked.": (False, True, 200), "insecure.": (False, False, 200), "secure.": (True, False, 200)}


def cached_records(lab):
    """Compares the records exactly, by reading the wire dump with an independent parser."""
    return {(message.question[0].name, message.question[0].rdtype, section, rrset.name, rrset.rdtype, data.to_wire())
            for message in wire_dump(lab) for section, rrsets in enumerate(message.sections[1:])
            for rrset in rrsets for data in rrset}


@pytest.mark.parametrize("form", ["text", "json", "wire"])
def test_records_of_all_types_survive_a_dump_and_a_load(cache, form):
    path = data_file("all-types.zone")
    cache.cli("load", path)
    zone = dns.zone.from_file(str(path), "example.", relativize=False, check_origin=False)
    dump_and_load(cache, form)
    assert {record[3:] for record in cached_records(cache)} == {
        (name, data.rdtype, data.to_wire()) for name, _, data in zone.iterate_rdatas()}


@pytest.mark.parametrize("form", ["text", "json", "wire"])
def test_real_responses_survive_a_dump_and_a_load(cache, form):
    cache.cli("load", data_file("responses.bin"))
    lasting = {(dns.name.from_text(entry["name"]), dns.rdatatype.from_text(entry["type"]))
               for entry in objects(cache, "dump") if entry["ttl"] >= 30}
    assert len(lasting) > 450
    before = cached_records(cache)
    dump_and_load(cache, form)
    after = cached_records(cache)
    assert after <= before and not any(record[:2] in lasting for record in before - after)


def test_the_root_zone_loads_gzipped(cache):
    (report,) = objects(cache, "load", data_file("root.zone.gz"))
    assert (report["skipped"], report["unreadable"]) == (0, 0)
    assert sum(len(entry["answer"]) for entry in objects(cache, "dump")) == 22772
