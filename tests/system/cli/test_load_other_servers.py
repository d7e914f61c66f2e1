"""larder load, on the files that other DNS servers write."""

import bz2
import gzip
import io
import lzma
import re
import struct
import tarfile
import time

import dns.flags
import pytest

from bench.lab import peers
from cli.support import load, objects, one_line_error, questions, records
from harness import ask, free_port, require, wait_until
from resolver.support import own_network, sign_zone

APEX = "$TTL 300\n@ SOA ns admin 1 2 3 4 200\n@ NS ns\nns A 127.0.0.1\n"
PLAIN = APEX + r"""
@ MX 1 mail
mail A 192.0.2.9
www A 192.0.2.1
www A 192.0.2.2
alias CNAME second
second CNAME www
dead CNAME nowhere
svc HTTPS 1 . alpn="one\\,item,h2"
"""
SIGNED = APEX + "www A 192.0.2.1\n*.wild A 192.0.2.4\n"
KEY = 'key test { algorithm hmac-sha256; secret "c2VjcmV0"; };'


@pytest.fixture(scope="module")
def server(module_lab):
    module_lab.larderd()
    return module_lab


@pytest.fixture
def cache(server):
    server.cli("purge", "--all")
    return server


@pytest.fixture(scope="module")
def bind_dump(module_lab):
    """Provides what `rndc dumpdb` writes for a validating BIND that has answered some queries."""
    lab = module_lab
    with own_network():  # BIND asks for the root's servers, even when it only forwards.
        signed, ds = sign_zone(lab, "signed.", SIGNED)
        *_, tag, algorithm, digest_type, digest = ds.split()
        nsd, port, control_port = lab.nsd({"signed.": signed, "plain.": PLAIN}), free_port(), free_port()
        config = peers.write_config(lab.path / "named.conf", KEY, f"""
            options {{
              directory "{lab.path}"; pid-file none; session-keyfile none; dnssec-validation yes;
              listen-on port {port} {{ 127.0.0.1; }}; forward only; forwarders {{ 127.0.0.1 port {nsd.port}; }};
            }};
            trust-anchors {{ signed. static-ds {tag} {algorithm} {digest_type} "{digest}"; }};
            controls {{ inet 127.0.0.1 port {control_port} allow {{ 127.0.0.1; }} keys {{ test; }}; }};""")
        lab.start_peer(["named", "-g", "-4", "-n", 1, "-c", config], ready="running\n")
        for question in ("plain MX", "alias.plain A", "www.plain AAAA", "dead.plain A", "svc.plain HTTPS",
                         "www.signed A", "x.wild.signed A", "gone.signed A"):
            ask(port, *question.split())
        ask(port, "ns.signed", "A", flags=dns.flags.RD | dns.flags.CD)
        key = peers.write_config(lab.path / "key", KEY)
        lab.run(require("rndc"), "-k", key, "-s", "127.0.0.1", "-p", control_port, "dumpdb", "-all")
        path = lab.path / "named_dump.db"
        wait_until(lambda: path.exists() and "; Dump complete" in path.read_text(), "the dump")
        return path.read_text()


def dated(dump, seconds_ago):
    return re.sub(r"(?<=\$DATE )\d+", time.strftime("%Y%m%d%H%M%S", time.gmtime(time.time() - seconds_ago)), dump)


def by_question(lab):
    return {f"{entry['name']} {entry['type']}": entry for entry in objects(lab, "dump")}


def test_the_answers_of_a_real_bind_move_in(cache, bind_dump):
    result = load(cache, bind_dump, "--no-aging")
    entries = by_question(cache)
    assert result.report["format"] == "bind"
    assert records(entries["alias.plain. A"]) == ["192.0.2.1", "192.0.2.2", "second.plain.", "www.plain."]
    assert records(entries["svc.plain. HTTPS"]) == [r"1 . alpn=one\\,item,h2"]
    for question, rcode in {"www.plain. AAAA": "NOERROR", "alias.plain. AAAA": "NOERROR", "dead.plain. A": "NXDOMAIN",
                            "nowhere.plain. AAAA": "NXDOMAIN"}.items():
        assert (entries[question]["rcode"], records(entries[question], "authority")) == (
            rcode, ["ns.plain. admin.plain. 1 2 3 4 200"])
    assert "mail.plain." in bind_dump and "mail.plain. A" not in entries and "glue or additional" in result.stderr
    assert "ns.signed. A" not in entries and "yet to validate" in result.stderr


def test_only_what_has_all_its_proofs_serves_clients_that_validate(cache, bind_dump):
    load(cache, bind_dump, "--no-aging")
    entries = by_question(cache)
    assert [(entries[name + " A"]["ad"], entries[name + " A"]["asked"], len(entries[name + " A"]["answer"]))
            for name in ("www.signed.", "x.wild.signed.", "gone.signed.", "www.plain.")] == [
        (True, "do", 2), (True, "ad", 1), (True, "ad", 0), (False, "do", 2)]


def test_a_bind_dump_ages_from_its_date(cache, bind_dump):
    result = load(cache, dated(bind_dump, 201))
    entries = by_question(cache)
    assert 0 < entries["www.plain. A"]["ttl"] < 100
    assert "www.plain. AAAA" not in entries and "expired since" in result.stderr


def test_a_bind_dump_loads_as_windows_saves_it(cache, bind_dump):
    stored = load(cache, bind_dump, "--no-aging").report["stored"]
    saved = bind_dump.replace("\t", "  ").replace("\n", " \r\n").encode("utf-16")
    assert load(cache, gzip.compress(saved), "--no-aging").report["stored"] == stored


def test_a_bind_dump_that_is_still_being_written_gives_no_part_of_a_set(cache, bind_dump):
    cut = re.search(r"\sA\s+192\.0\.2\.[12]\n", bind_dump).end()
    result = load(cache, bind_dump[:cut], "--no-aging", check=False)
    assert result.returncode == 1 and "cut short" in result.stderr
    assert "plain. MX" in questions(cache) and "www.plain. A" not in questions(cache)


def test_stale_data_other_views_and_zones_are_left_out(cache):
    result = load(cache, dated("""\
; Start view empty
; Start view inside
$DATE 0
; answer
; stale since 20260101000000
stale.example. 86398 IN A 192.0.2.1
; glue
glue.example. 300 A 192.0.2.1
; answer
loop.example. 300 CNAME loop.example.
; answer
www.example. 300 A 192.0.2.1
; Zone dump of 'own.example/IN/inside'
own.example. 300 IN A 192.0.2.1
; Start view outside
$DATE 0
; answer
www.example. 300 A 192.0.2.2
; Dump complete
""", 0))
    assert (len(result.report["reasons"]), questions(cache)) == (4, ["loop.example. CNAME", "www.example. A"])
    assert records(by_question(cache)["www.example. A"]) == ["192.0.2.1"]


def test_a_bind_dump_without_its_comments_is_not_trusted(cache, bind_dump):
    result = load(cache, re.sub(r"^;.*\n", "", bind_dump, flags=re.M), check=False)
    assert result.returncode == 1 and "with its comments" in result.stderr
    assert questions(cache) == []


def dnstap():
    content_type = b"protobuf:dnstap.Dnstap"
    return struct.pack("!5I", 0, 12 + len(content_type), 2, 1, len(content_type)) + content_type


def tar():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("zone"))
    return file.getvalue()


OTHER_FORMATS = {
    "dnstap": gzip.compress(dnstap()),
    "C-DNS": b"\x83\x65C-DNS\xa0",
    "PowerDNS Recursor": "; main record cache dump follows\n;\nglue.example. 300 IN A 192.0.2.1 ; auth=0\n",
    "dnsdist": "; dnsdist's packet cache dump follows\n;\n",
    "bzip2": bz2.compress(b"a"),
    "xz": lzma.compress(b"a", preset=0),
    "tar": tar(),
}


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_a_format_that_is_not_read_is_named(cache, name):
    assert re.search(rf" is .*\b{name}\b.*, which larder does not read",
                     one_line_error(load(cache, OTHER_FORMATS[name], check=False)))


def test_a_zone_in_binds_raw_format_is_named(cache):
    (cache.path / "text").write_text(PLAIN)
    cache.run(require("named-compilezone"), "-i", "none", "-F", "raw", "-o", "raw", "plain", "text", cwd=cache.path)
    assert "BIND's raw format" in one_line_error(cache.cli("load", cache.path / "raw", check=False))
