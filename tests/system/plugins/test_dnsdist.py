"""dnsdist with the plug-in of client/plugins/dnsdist: the oldest version and the newest."""

import concurrent.futures
import socket

import dns.edns
import dns.message
import dns.rcode
import pytest

from bench.lab.environment import LIBRARY
from bench.lab.peers import PLUGINS
from harness import BUILD, ROOT, make_query, rdata, require
from harness.control import let_larderd_catch_up
from harness.peers import check_dnsdist_config, dnsdist_program, setup_line, start_dnsdist
from plugins.cases import *  # noqa: F401,F403 (the tests and fixtures that all plug-ins share)
from plugins.cases import is_stored, wait_until_stored
from resolver.support import start as start_resolver


@pytest.fixture(scope="module", params=["host", "debian13-security"])
def program(request):
    return dnsdist_program(request.param)


@pytest.fixture
def start(lab, program):
    def start(upstream, *lines, anchor=None, **options):
        dnsdist = start_dnsdist(lab, program, upstream, *lines, **options)
        dnsdist.validates = False
        return dnsdist
    return start


@pytest.fixture
def setup(lab):
    return setup_line("dnsdist", lab)


def ask_from(source, server, name, **options):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
        client.settimeout(30)
        client.bind((source, 0))
        client.sendto(make_query(name, **options).to_wire(), (server.host, server.port))
        return dns.message.from_wire(client.recv(65535))


def answering(address):
    return lambda request: request.respond(f"{request.name} 300 A {address}")


def test_processes_threads_and_larder_resolver_share_entries_and_a_purge_takes_effect_at_once(lab, start):
    lab.larderd()
    upstream = lab.upstream()
    as_in_the_docs = f'dofile("client/plugins/dnsdist/larder.lua").setup{{library = "{LIBRARY}"}}'
    servers = [start(upstream), start(upstream, as_in_the_docs, cwd=ROOT), lab.resolver(upstream)]
    names = [f"n{number}.example.net" for number in range(30)]
    for number, name in enumerate(names):
        servers[number % 3].ask(name, tcp=number % 2 == 0)
    for name in names[-6:]:
        wait_until_stored(lab, name)

    def ask_all(server):
        return {address for tcp in (False, True) for name in names for address in rdata(server.ask(name, tcp=tcp))}

    with concurrent.futures.ThreadPoolExecutor() as clients:
        assert list(clients.map(ask_all, servers * 2)) == [{"192.0.2.1"}] * 6
    assert upstream.count() == len(names)

    upstream.handler = answering("192.0.2.2")
    for server, name in zip(servers, names):
        lab.cli("purge", name)
        assert rdata(server.ask(name)) == ["192.0.2.2"]


POOL_RULES = [
    'addAction(NetmaskGroupRule(from("127.0.0.2")), PoolAction("inside"))',
    'addAction(NetmaskGroupRule(from("127.0.0.3")), ContinueAction(PoolAction("inside")))',
    'addAction(NetmaskGroupRule(from("127.0.0.4")), ContinueAction(LuaAction(function()'
    '  return DNSAction.Pool, "inside" end)))',
]
FROM = "function from(address) local group = newNMG() group:addMask(address) return group end"


def pool_server(upstream):
    return f'newServer{{address = "{upstream.address}", pool = "inside"}}:setUp()'


def test_each_pool_has_its_own_answers(lab, start, setup):
    lab.larderd()
    outside, inside = lab.upstream(answering("192.0.2.1")), lab.upstream(answering("10.0.0.1"))
    dnsdist = start(outside, FROM, pool_server(inside), setup, *POOL_RULES,
                    'addAction("blocked.example.net", RCodeAction(DNSRCode.REFUSED))')
    for name, sources in ("a.example.net", "12341"), ("b.example.net", "43214"):
        for source in sources:
            expected = "192.0.2.1" if source == "1" else "10.0.0.1"
            assert rdata(ask_from(f"127.0.0.{source}", dnsdist, name)) == [expected]
            let_larderd_catch_up(lab.cache_dir)
        assert (outside.count(name), inside.count(name)) == (1, 1)
    assert "inside" in lab.cli("dump").stdout

    # A PoolAction that stops rule processing skips the later rules, on a hit too. Otherwise they still apply.
    assert rdata(ask_from("127.0.0.2", dnsdist, "blocked.example.net")) == ["10.0.0.1"]
    assert ask_from("127.0.0.3", dnsdist, "blocked.example.net").rcode() == dns.rcode.REFUSED


def test_a_pool_chosen_above_the_setup_line_never_mixes_with_the_default_pool(lab, program, start, setup):
    lab.larderd()
    outside, inside = lab.upstream(answering("192.0.2.1")), lab.upstream(answering("10.0.0.1"))
    refusal = check_dnsdist_config(lab, program, FROM, *POOL_RULES, setup)
    assert not refusal or "move that line above the rules" in refusal
    rules = POOL_RULES[:1] if refusal else POOL_RULES

    dnsdist = start(outside, FROM, pool_server(inside), *rules, setup)
    assert "may go uncached" in dnsdist.log
    for _ in range(2):
        for source in range(2, 2 + len(rules)):
            assert rdata(ask_from(f"127.0.0.{source}", dnsdist, "www.example.net")) == ["10.0.0.1"]
        assert rdata(dnsdist.ask("www.example.net")) == ["192.0.2.1"]


def test_in_front_of_larder_resolver_on_one_cache_neither_waits_for_the_other(lab, start):
    lab.larderd()
    upstream = lab.upstream()
    resolver = start_resolver(lab, upstream)
    dnsdist = start(resolver, setup_line("dnsdist", lab, 'serve_stale = "1h"'))
    names = [f"n{number}.example.net" for number in range(10)]
    assert {address for name in names * 2 for address in rdata(dnsdist.ask(name))} == {"192.0.2.1"}
    assert (sum(map(upstream.count, names)), resolver.metric("miss_waits_total")) == (len(names), 0)


def test_rules_and_the_acl_apply_to_cached_names_wherever_they_stand(lab, start, setup):
    lab.larderd()
    upstream = lab.upstream()
    names = [f"{label}.example.net" for label in ("above", "below", "moved", "allowed", "skipped", "plain")]
    resolver = lab.resolver(upstream)
    for name in names:
        resolver.ask(name)
    wait_until_stored(lab, names[-1])

    dnsdist = start(upstream, 'setACL("127.0.0.1/32")',
                    'addAction("above.example.net", RCodeAction(DNSRCode.REFUSED))',
                    setup,
                    'addAction("below.example.net", SpoofAction("192.0.2.9"))',
                    'addAction({"allowed.example.net", "moved.example.net"}, AllowAction())',
                    'addAction("allowed.example.net", DropAction())',
                    'addAction("skipped.example.net", SetSkipCacheAction())',
                    'addAction("moved.example.net", SpoofAction("192.0.2.8"))', "mvRuleToTop()")
    assert [rdata(dnsdist.ask(name)) for name in names] == [[], ["192.0.2.9"], ["192.0.2.8"], *[["192.0.2.1"]] * 3]
    assert [upstream.count(name) for name in names] == [1, 1, 1, 1, 2, 1]

    with socket.create_connection((dnsdist.host, dnsdist.port), 30, ("127.0.0.2", 0)) as stranger:
        assert stranger.recv(1) == b""


def test_only_what_a_backend_sent_and_the_response_rules_let_pass_is_stored(lab, start, setup):
    lab.larderd()
    dnsdist = start(lab.upstream(), setup,
                    'addAction("spoofed.example.net", SpoofAction("192.0.2.9"))',
                    'addAction("denied.example.net", RCodeAction(DNSRCode.NXDOMAIN))',
                    'addResponseAction("failed.example.net", LuaResponseAction(function()'
                    '  return DNSResponseAction.ServFail, "" end))',
                    'addResponseAction("skipped.example.net", SetSkipCacheResponseAction())')
    for label in "spoofed", "denied", "failed", "skipped", "plain":
        dnsdist.ask(f"{label}.example.net")
    wait_until_stored(lab, "plain.example.net")
    assert dnsdist.ask("failed.example.net").rcode() == dns.rcode.SERVFAIL
    assert lab.stats()["entries"] == 1


def test_an_answer_for_one_subnet_goes_to_no_other(lab, start, setup):
    def by_subnet(request):
        subnet, = request.query.options
        response = request.respond(f"{request.name} 300 A {subnet.address}")
        response.use_edns(options=[dns.edns.ECSOption(subnet.address, subnet.srclen, 24 * ("geo" in request.name))])
        return response

    lab.larderd()
    upstream = lab.upstream(by_subnet)
    dnsdist = start(None, f'newServer{{address = "{upstream.address}", useClientSubnet = true}}:setUp()', setup)
    for network in "127.0.1", "127.0.2", "127.0.1":
        assert rdata(ask_from(f"{network}.1", dnsdist, "geo.example.net")) == [f"{network}.0"]
    for network in "198.51.100.0", "203.0.113.0":
        assert rdata(dnsdist.ask("geo.example.net", options=[dns.edns.ECSOption(network, 24)])) == [network]

    ask_from("127.0.1.1", dnsdist, "everyone.example.net")
    wait_until_stored(lab, "everyone.example.net")
    assert rdata(ask_from("127.0.2.1", dnsdist, "everyone.example.net")) == ["127.0.1.0"]
    assert not is_stored(lab, "geo.example.net")


def test_once_installed_it_needs_no_fields(lab, start):
    prefix = lab.path / "prefix"
    lab.run("cmake", "--install", BUILD / "client", "--prefix", prefix)
    lab.larderd()
    start(lab.upstream(), f'dofile("{prefix}/share/larder/dnsdist/larder.lua").setup()').ask("www.example.net")
    wait_until_stored(lab, "www.example.net")


@pytest.mark.parametrize("action", ['QPSPoolAction(9, "inside", false)', 'ContinueAction(QPSPoolAction(9, "inside"))'])
def test_a_pool_that_the_plug_in_cannot_see_is_refused(lab, program, setup, action):
    assert not check_dnsdist_config(lab, program, setup, 'addAction(AllRule(), QPSPoolAction(9, "inside"))')
    assert "hides its pool" in check_dnsdist_config(lab, program, setup, f"addAction(AllRule(), {action})")


@pytest.mark.parametrize("call, complaint", [
    ('setup{folder = "/x"}', "setup has no field 'folder'; its fields are dir, library, tag, serve_stale, ecs and"),
    ('setup{dir = 1}', "the field 'dir' of setup is a number; give a string"),
    ('setup{ecs = "yes"}', "the field 'ecs' of setup is a string; give a boolean"),
    ('setup{serve_stale = "31d"}', "the field 'serve_stale' of setup is '31d'; give seconds or a time"),
    ('setup{serve_stale = true}', "the field 'serve_stale' of setup is 'true'; give seconds or a time"),
    ('setup("/x")', "setup takes a table"),
    ('setup{library = "/no/liblarder.so"}', "give the path of liblarder.so as setup{library = ...}"),
    ('setup{library = "libm.so.6"}', "'libm.so.6' is another library"),
    (f'setup{{library = "{LIBRARY}"}} PoolAction(("p"):rep(65))', "has 65 bytes; shorten it to 64"),
], ids=["field", "type", "ecs", "long stale", "stale type", "argument", "no library", "wrong library", "long pool"])
def test_a_bad_setting_stops_it_with_the_remedy(lab, call, complaint):
    line = f'dofile("{PLUGINS}/dnsdist/larder.lua").{call}'
    assert complaint in check_dnsdist_config(lab, require("dnsdist"), line)
