"""Flags, the file of settings, hosts files and block lists."""

import re
import socket
from pathlib import Path

import dns.flags
import pytest

from harness import ROOT, binary, free_port, rdata
from resolver.support import WWW, address, errors, rcode, refusal, start, unused_address

WAYS_TO_SAVE = {
    "plain": str.encode,
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "tabs-no-last-newline": lambda text: text.replace(" ", "\t").rstrip().encode(),
}


def check(lab, path, *flags):
    return lab.run(binary("larder-resolver"), "--config", path, "--check-config", *flags)


@pytest.mark.parametrize("flags, said", [
    ([], "no upstream; give --upstream"),
    (["--upstream", "dns.example"], "--upstream: 'dns.example' is not an IP address"),
    (["--upstream", "quic://192.0.2.1"], "unknown protocol"),
    (["--upstream", "192.0.2.1#name"], "start it with tls://"),
    (["--listen", "127.0.0.1:99999"], "--listen: .* bad port"),
    (["--workers", "0"], "--workers: .* from 1 to 256"),
    (["--serve-stale", "soon"], "--serve-stale: .*soon"),
    (["--allow", "10.0.0.0/33"], "--allow: .* is not a network"),
    (["--tag", "x" * 65], "--tag: .* 64 bytes"),
    (["--upstream", "127.0.0.1:1", "--user", "no-such-user"], "no user 'no-such-user'"),
    (["--config", "/no/such.toml"], "cannot read '/no/such.toml'"),
    (["--config", "/dev/zero"], "larger than the limit"),
    (["--colour"], "--colour.*--help"),
])
def test_a_bad_flag_gets_one_line(lab, flags, said):
    assert re.search(said, refusal(lab, "--check-config", *flags))


@pytest.mark.parametrize("text, said", [
    ('upstreams = ["192.0.2.1"]', ":2: unknown key 'upstreams'; did you mean 'upstream'?"),
    ("\nserve_stail = 5", ":3: unknown key 'serve_stail'; did you mean 'serve_stale'?"),
    ("[server]\nworkers = 2", ":3: unknown key 'server.workers'; did you mean 'workers', above the first [table]?"),
    ("listen = 127.0.0.1:53", ":2: Error while parsing"),
    ('workers = "many"', ":2: workers: 'many' will not do"),
    ("workers = [1, 2]", ":2: workers: give one value"),
    ("workers = 1\nWorkers = 2", ":3: 'workers' is set twice"),
    ("ecs = 1979-05-27", ":2: 'ecs' has a value of a kind"),
    ('upstream_order = "random"', """:2: upstream_order: 'random' will not do; write "fastest" or "listed\""""),
    ("max_ttl = -1", ":2: max_ttl: "),
    ('[forward]\n"a..b" = "192.0.2.1"', ":3: a..b: "),
    ('[forward]\nlan = "192.0.2.1"\nlisten = "127.0.0.1"', ":4: listen: this is below [forward]"),
    ("[forward]\nlan = []", ":3: lan: the zone has no upstream"),
    ("a." * 100000 + "a = 1", ":2: too many dots"),
], ids=lambda text: text[:24])
def test_a_bad_setting_gets_its_file_and_line(lab, text, said):
    path = lab.path / "bad.toml"
    path.write_text(f"# A comment.\n{text}\n")
    assert f"{path}{said}" in refusal(lab, "--config", path, "--check-config")


def test_a_file_that_holds_no_certificate_is_refused(lab):
    (lab.path / "data").write_text("not a certificate")
    (lab.path / "a.toml").write_text(f'upstream = "{unused_address()}"\ntls_ca_file = "data"')
    assert "cannot read certificates from" in refusal(lab, "--config", lab.path / "a.toml", "--check-config")


def test_a_port_in_use_is_refused_even_if_its_holder_would_share(lab):
    first = lab.resolver(unused_address(), workers=2)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sharing:
        sharing.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        sharing.bind(("127.0.0.1", free_port()))
        for taken in first.address, f"127.0.0.1:{sharing.getsockname()[1]}":
            said = refusal(lab, "--listen", taken, "--upstream", unused_address())
            assert f"cannot listen on {taken}: Address already in use; stop the program" in said


def test_flags_win_over_the_file(lab):
    from_file, from_flag = lab.upstream(address(1)), lab.upstream(address(2))
    resolver = start(lab, from_flag, settings=f'upstream = "{from_file.address}"\nworkers = 3\nmax_ttl = 7')
    reply = resolver.ask(WWW)
    assert (rdata(reply), reply.answer[0].ttl, len(resolver.workers())) == (["192.0.2.2"], 7, 1)


@pytest.mark.parametrize("save", WAYS_TO_SAVE.values(), ids=WAYS_TO_SAVE)
def test_upstreams_can_come_from_a_resolv_conf(lab, save):
    (lab.path / "resolv.conf").write_bytes(save(f"; Généré.\nsearch lan\nnameserver {lab.upstream().address}\n"))
    assert rdata(start(lab, None, settings='upstream = "./resolv.conf"').ask(WWW)) == ["192.0.2.1"]


def test_the_packaged_file_is_valid_with_every_line_uncommented(lab):
    text = (ROOT / "client/resolver/resolver.toml").read_text()
    assert re.search(r'^listen = \["127.0.0.1:53"\]$', text, re.M)
    (lab.path / "all.toml").write_text(re.sub(r"^#(?=\S)", "", text, flags=re.M))
    check(lab, lab.path / "all.toml", "--upstream", unused_address())


def test_the_reference_lists_every_setting():
    keys = re.findall(r'^    \{"(\w+)", k(?:One|Many)', (ROOT / "client/resolver/config/config.cpp").read_text(), re.M)
    documented = re.findall(r"^\| `\[?(\w+)\]?` \|", (ROOT / "docs/configuration.md").read_text(), re.M)
    assert len(keys) > 20 and set(keys) <= set(documented)


@pytest.mark.parametrize("save", WAYS_TO_SAVE.values(), ids=WAYS_TO_SAVE)
def test_files_work_as_people_save_them(lab, save):
    (lab.path / "hosts").write_bytes(save("192.0.2.7   NAS.Home.  nas # Café\n\n  2001:DB8::7 nas.home\n"))
    (lab.path / "ads").write_bytes(save("ADS.Example. ; Why.\n# A comment.\n0.0.0.0 Tracker.Example#why\n"))
    (lab.path / "a.toml").write_bytes(save(
        f'Hosts = "hosts" # Café\nblock-lists = ["ads"]\n\n[Forward]\nCorp.Example = "{lab.upstream().address}"\n'))
    resolver = lab.resolver(None, "--config", lab.path / "a.toml")
    assert rdata(resolver.ask("nas.home")) == rdata(resolver.ask("NAS")) == ["192.0.2.7"]
    assert rdata(resolver.ask("nas.home", "AAAA")) == ["2001:db8::7"]
    assert rcode(resolver.ask("ads.example")) == rcode(resolver.ask("tracker.example")) == "NXDOMAIN"
    assert rdata(resolver.ask("www.corp.example")) == ["192.0.2.1"]
    assert "skipped" not in resolver.log


def test_local_answers_never_reach_the_upstream_or_the_cache(lab):
    (lab.path / "hosts").write_text("192.0.2.7 nas.home nas\n192.0.2.8 nas.home\n192.0.2.7 nas.home\n"
                                    "2001:db8::7 six.home\n192.0.2.9 good.ads.example\n"
                                    + "".join(f"198.51.100.{i} many.home\n" for i in range(60)))
    (lab.path / "ads").write_text("ads.example\n")
    lab.larderd()
    upstream = lab.upstream()
    resolver = start(lab, upstream, settings='hosts = "hosts"\nblock_lists = "ads"')
    assert rdata(resolver.ask("nas.home", want_dnssec=True)) == ["192.0.2.7", "192.0.2.8"]
    assert (rcode(resolver.ask("nas.home", "MX")), rdata(resolver.ask("nas.home", "AAAA"))) == ("NOERROR", [])
    assert rdata(resolver.ask("7.2.0.192.in-addr.arpa", "PTR")) == ["nas.home."]
    assert rdata(resolver.ask("7" + ".0" * 23 + ".8.B.D.0.1.0.0.2.ip6.arpa", "PTR")) == ["six.home."]
    assert resolver.ask("many.home").flags & dns.flags.TC and len(rdata(resolver.ask("many.home", tcp=True))) == 60
    assert errors(resolver.ask("x.ads.example", use_edns=0)) == [15]
    assert rdata(resolver.ask("good.ads.example")) == ["192.0.2.9"]
    assert (upstream.count(), lab.stats()["inserts"]) == (0, 0)
    assert rdata(lab.resolver(upstream).ask("nas.home")) == ["192.0.2.1"]


def test_a_block_list_blocks_its_names_and_those_below_and_no_others(lab):
    (lab.path / "ads").write_text(
        "127.0.0.1 localhost localhost.localdomain\n::1 ip6-localhost\n0.0.0.0 0.0.0.0\n0.0.0.0 a.example b.example\n"
        "! A comment.\n*.c.example\n||d.example^\nzip\nsite.example##.banner\nsee com for more\n@@||e.example^\n")
    resolver = start(lab, lab.upstream(), settings='block_lists = "ads"')
    blocked = ["a.example", "B.example", "x.y.a.example", "x.c.example", "d.example", "file.zip"]
    spared = ["example", "xa.example", "a.example.com", "localhost", "site.example", "e.example"]
    assert [rcode(resolver.ask(name)) for name in blocked + spared] == ["NXDOMAIN"] * 6 + ["NOERROR"] * 6
    assert "ads:9: skipped this line;" in resolver.log and "Also skipped line 10;" in resolver.log
    assert (resolver.metric("block_list_names"), resolver.metric("blocked_total")) == (5, 6)


def test_a_million_blocked_names_are_shared_between_the_workers(lab):
    (lab.path / "ads").write_text("".join(f"0.0.0.0 ad{i}.example\n" for i in range(1_000_000)))
    resolver = start(lab, lab.upstream(), settings='block_lists = "ads"', workers=2)
    assert resolver.metric("block_list_names") == 1_000_000
    assert [rcode(resolver.ask(f"ad{i}.example")) for i in (0, 999_999, 1_000_000)] == ["NXDOMAIN"] * 2 + ["NOERROR"]
    tables = set()
    for worker in resolver.workers():
        maps = Path(f"/proc/{worker}/maps").read_text()
        shared = re.findall(r"^(\w+)-(\w+) r--s \S+ \S+ (\d+) +/dev/zero", maps, re.M)
        tables |= {(int(end, 16) - int(begin, 16), inode) for begin, end, inode in shared}
    assert len(tables) == 1 and tables.pop()[0] < 13_000_000
