"""Block lists, allow lists and hosts files in a running resolver. The unit tests cover each form of line."""

import signal

import pytest

from harness import ask, ask_raw, free_port, make_query, rdata
from resolver.support import rcode, start, unbound

NAMES = ["example.test2", "ads.example", "www.ads.example", "ok.ads.example", "x.ok.ads.example", "bad.ok.ads.example",
         "bads.example", "one.example", "www.one.example", "wild.example", "a.b.wild.example"]

FORMS = {
    "dnsmasq": "local=/ads.example/\nserver=/ok.ads.example/#\naddress=/bad.ok.ads.example/one.example/\n"
               "address=/*.wild.example/\n",
    "unbound": 'server:\nlocal-zone: "ads.example." always_nxdomain\nlocal-zone: "ok.ads.example" transparent\n'
               'local-zone: "bad.ok.ads.example" redirect\nlocal-data: "bad.ok.ads.example A 0.0.0.0"\n'
               'local-data: "one.example A 0.0.0.0"\n',
    "rpz": "$TTL 300\n@ SOA ns. admin. (\n  1 ; serial\n  2 3 4 5 )\n  NS ns.\n"
           "ads.example CNAME .\n*.ads.example CNAME .\nok.ads.example CNAME rpz-passthru.\n"
           "*.ok.ads.example CNAME rpz-passthru.\nbad.ok.ads.example CNAME *.\none.example A 0.0.0.0\n"
           "*.wild.example CNAME .\n",
}


def blocked(port, names=NAMES):
    return [name for name in names if rdata(ask(port, name)) != ["192.0.2.1"]]


def reload(resolver, reloads):
    resolver.signal(signal.SIGHUP)
    resolver.wait_until(lambda: resolver.log.count("reloaded") >= reloads, "to reload")


def start_defining_program(lab, form, path, upstream):
    """Returns the port of the real program that has read the list."""
    port = free_port()
    if form == "dnsmasq":
        process = lab.start_peer(["dnsmasq", "--no-daemon", f"--conf-file={path}", "--no-resolv", "--no-hosts",
                                  "--bind-interfaces", "--listen-address=127.0.0.1", f"--port={port}",
                                  f"--server=127.0.0.1#{upstream.port}"])
        process.wait_until(lambda: ask_raw(port, make_query("ready.example").to_wire()), "to answer")
        return port
    settings = f'include: "{path}"' if form == "unbound" else f'rpz:\nname: "rpz.test."\nzonefile: "{path}"'
    return unbound(lab, f'module-config: "respip iterator"\n{settings}\n'
                        f'forward-zone:\nname: "."\nforward-addr: 127.0.0.1@{upstream.port}').port


@pytest.mark.parametrize("form", FORMS)
def test_a_list_blocks_what_it_blocks_in_the_program_that_it_is_for(lab, form):
    (lab.path / "list").write_text(FORMS[form])
    upstream = lab.upstream()
    expected = blocked(start_defining_program(lab, form, lab.path / "list", upstream))
    resolver = start(lab, upstream, settings='block_lists = "list"')
    assert 3 < len(expected) < len(NAMES) - 3
    assert blocked(resolver.port) == expected and "skipped" not in resolver.log


def test_lists_of_every_form_work_together_as_windows_saves_them(lab):
    lists = {"hosts": "0.0.0.0 one.example", "adguard": "! Title\n||ads.example^\n@@||ok.ads.example^|\n/regex/",
             "dnsmasq": "address=/bads.example/#", "unbound": 'server:\n\tlocal-zone: "test2" static',
             "rpz": "@ SOA ns. admin. (\n\t1 2 3 4 5 )\n*.wild.example\tCNAME\t.", "mine": "WWW.ads.example."}
    for name, text in lists.items():
        (lab.path / name).write_bytes(text.replace("\n", " \r\n").encode("utf-16"))
    resolver = start(lab, lab.upstream(), settings=f"""
        block_lists = {list(lists)[:-1]}
        allow_lists = "mine"
        exact_hosts_lines = true""")
    assert blocked(resolver.port) == ["example.test2", "ads.example", "bads.example", "one.example", "a.b.wild.example"]
    assert resolver.log.count("skipped") == 1 and "adguard:4: skipped this line; regular expr" in resolver.log


def test_dns_works_whatever_a_download_leaves_in_a_list(lab):
    path = lab.path / "list"
    path.write_text("404: Not Found")
    (lab.path / "hosts").write_text("127.0.0.1 *.dev.test\n192.0.2.7 nas.example\n")
    resolver = start(lab, lab.upstream(), settings='block_lists = "list"\nhosts = "hosts"')
    assert (rdata(resolver.ask("nas.example")), blocked(resolver.port)) == (["192.0.2.7"], [])
    assert "list:1: this is not a block list" in resolver.log

    steps = [("one.example\n", "NXDOMAIN"), ("<html>\n<h1>Not Found</h1>\n", "NXDOMAIN"), ("", "NOERROR")]
    for number, (text, expected) in enumerate(steps, start=1):
        (lab.path / "new").write_text(text)
        (lab.path / "new").rename(path)
        reload(resolver, number)
        resolver.wait_until(lambda: rcode(resolver.ask("one.example")) == expected, expected)
    assert "keeping a file's last good content" in resolver.log and "list has no rules" in resolver.log
    assert resolver.log.count("hosts:1: skipped this line") == 1
