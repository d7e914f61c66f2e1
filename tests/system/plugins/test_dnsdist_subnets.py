"""The field ecs of dnsdist's plug-in."""

import ipaddress
import socket
import struct

import dns.edns
import dns.message
import pytest

from harness import make_query, rdata
from harness.control import let_larderd_catch_up
from harness.peers import check_dnsdist_config, dnsdist_program, setup_line, start_dnsdist

PROXY = "127.0.0.2"


@pytest.fixture(scope="module", params=["host", "debian13-security"])
def program(request):
    return dnsdist_program(request.param)


def by_subnet(request):
    """Answers with the subnet that it got. The name's first label is the scope, or "bare" to leave the option out."""
    subnet = next(iter(request.query.options), None)
    response = request.respond(f'{request.name} 300 TXT "{f"{subnet.address}/{subnet.srclen}" if subnet else "none"}"')
    scope = request.name.split(".")[0]
    if subnet and scope != "bare":
        response.use_edns(options=[dns.edns.ECSOption(subnet.address, subnet.srclen, int(scope))])
    return response


def start(lab, program, upstream, *lines):
    lab.larderd()
    return start_dnsdist(lab, program, None,
                         f'newServer{{address = "{upstream.address}", useClientSubnet = true}}:setUp()',
                         f'setProxyProtocolACL({{"{PROXY}"}})', 'setACL({"0.0.0.0/0", "::/0"})',
                         setup_line("dnsdist", lab, "ecs = true"), *lines)


def ask(lab, dnsdist, client, label, subnet=None):
    """Asks as `client`, which only a PROXY header names, and returns the subnet that the answer was made for."""
    address = ipaddress.ip_address(client)
    ends = address.packed * 2 + struct.pack("!HH", 1053, 53)
    header = b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", 0x21, 0x12 if address.version == 4 else 0x22, len(ends))
    options = {"options": [dns.edns.ECSOption.from_text(subnet)]} if subnet else {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as proxy:
        proxy.settimeout(30)
        proxy.bind((PROXY, 0))
        query = make_query(f"{label}.example.net", "TXT", **options)
        proxy.sendto(header + ends + query.to_wire(), (dnsdist.host, dnsdist.port))
        reply = dns.message.from_wire(proxy.recv(65535))
    let_larderd_catch_up(lab.cache_dir)
    assert subnet or not reply.options
    return rdata(reply)[0].strip('"')


def test_an_answer_serves_the_clients_in_its_scope_and_no_others(lab, program):
    upstream = lab.upstream(by_subnet)
    dnsdist = start(lab, program, upstream)
    for client, label, subnet, made_for, is_hit in [
        ("198.51.100.1", "24", None, "198.51.100.0/24", False),
        ("198.51.100.2", "24", None, "198.51.100.0/24", True),
        ("198.51.101.1", "24", None, "198.51.101.0/24", False),
        ("203.0.113.1", "24", "198.51.101.0/24", "198.51.101.0/24", True),
        ("198.51.100.1", "24", "192.0.2.0/24", "192.0.2.0/24", False),
        ("192.0.2.1", "24", None, "192.0.2.0/24", True),
        ("198.51.100.1", "24", "0.0.0.0/0", "0.0.0.0/0", False),
        ("198.51.100.1", "16", None, "198.51.100.0/24", False),
        ("198.51.101.1", "16", None, "198.51.100.0/24", True),
        ("10.0.1.1", "16", None, "10.0.1.0/24", False),
        ("10.1.1.1", "16", None, "10.1.1.0/24", False),
        ("198.51.100.1", "0", None, "198.51.100.0/24", False),
        ("10.0.1.1", "0", None, "198.51.100.0/24", True),
        ("2001:db8:1::1", "48", None, "2001:db8:1::/56", False),
        ("2001:db8:1:ff00::1", "48", None, "2001:db8:1::/56", True),
        ("2001:db8:2::1", "48", None, "2001:db8:2::/56", False),
        ("198.51.100.1", "bare", None, "198.51.100.0/24", False),
        ("203.0.113.1", "bare", None, "203.0.113.0/24", False),
    ]:
        asked = upstream.count()
        assert (ask(lab, dnsdist, client, label, subnet), upstream.count() == asked) == (made_for, is_hit), client


def test_it_follows_the_rules_that_shape_the_subnet(lab, program):
    upstream = lab.upstream(by_subnet)
    dnsdist = start(lab, program, upstream, "setECSSourcePrefixV4(28)", "setECSOverride(true)",
                    'addAction("198.51.100.3/32", SetDisableECSAction())')
    assert ask(lab, dnsdist, "198.51.100.1", "28") == ask(lab, dnsdist, "198.51.100.2", "28") == "198.51.100.0/28"
    assert upstream.count() == 1
    assert ask(lab, dnsdist, "198.51.100.17", "28") == "198.51.100.16/28"
    assert ask(lab, dnsdist, "203.0.113.1", "28", "198.51.100.0/28") == "203.0.113.0/28"
    assert ask(lab, dnsdist, "198.51.100.3", "28") == "none"


def test_a_subnets_answer_in_flight_cannot_undo_a_purge(lab, program):
    def purge_first(request):
        lab.cli("purge", request.name)
        return by_subnet(request)

    upstream = lab.upstream(purge_first)
    dnsdist = start(lab, program, upstream, "setUDPTimeout(100)")
    ask(lab, dnsdist, "198.51.100.1", "24")
    upstream.handler = by_subnet
    for _ in range(2):
        ask(lab, dnsdist, "198.51.100.1", "24")
        assert upstream.count() == 2


def test_a_subnet_that_the_plug_in_cannot_see_is_refused(lab, program):
    rule, setup = 'addAction(AllRule(), SetECSAction("192.0.2.0/24"))', setup_line("dnsdist", lab, "ecs = true")
    for lines in (rule, setup), (setup, rule):
        assert "SetECSAction hides the subnet" in check_dnsdist_config(lab, program, *lines)
    assert not check_dnsdist_config(lab, program, setup_line("dnsdist", lab), rule)
