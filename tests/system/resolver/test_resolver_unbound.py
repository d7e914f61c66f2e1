"""Unbound as the upstream: validating a signed hierarchy, and over TLS."""

import itertools
import re
import socket
import ssl
import threading

import dns.flags
import dns.message
import pytest

from harness import ask, frame, free_port, make_query, rdata, read_frame, require, respond, wait_until
from resolver.support import WWW, Client, errors, rcode, self_sign, sign_zone, start, unbound

APEX = "$TTL 300\n@ SOA ns.secure. hostmaster.secure. 1 3600 600 86400 300\n@ NS ns.secure.\n"
DATA = ("www A 192.0.2.1\nwww A 192.0.2.2\n*.wild A 192.0.2.3\nalias CNAME www\n*.wildalias CNAME www.hashed.\n"
        "out CNAME www.insecure.\nbad CNAME www.bogus.\ndangling CNAME gone\nold DNAME hashed.\n@ MX 10 www\n")
QUESTIONS = [
    ("www.secure", "A"), ("secure", "MX"), ("secure", "DNSKEY"), ("secure", "DS"), ("www.secure", "NSEC"),
    ("www.insecure", "A"), ("insecure", "DS"), ("gone.insecure", "A"), ("www.bogus", "A"), ("gone.bogus", "A"),
    ("a.wild.secure", "A"), ("a.wild.hashed", "A"), ("a.wild.secure", "TXT"), ("a.wildalias.secure", "A"),
    ("alias.secure", "A"), ("alias.secure", "TXT"), ("out.secure", "A"), ("bad.secure", "A"), ("dangling.secure", "A"),
    ("www.old.secure", "A"), ("gone.secure", "A"), ("gone.hashed", "A"), ("www.secure", "TXT"), ("wild.hashed", "A"),
]


@pytest.fixture(scope="module")
def validator(module_lab):
    lab = module_lab
    zones = {"insecure.": APEX + DATA}
    root = APEX + "ns.secure. A 127.0.0.1\ninsecure. NS ns.secure.\n"
    for origin, flags in {"secure.": "", "hashed.": "-n -t 0", "bogus.": "-i 20200101 -e 20200201"}.items():
        zones[origin], ds = sign_zone(lab, origin, APEX + DATA + "ns A 127.0.0.1\n", *flags.split())
        root += f"{origin} NS ns.secure.\n{ds}\n"
    zones["."], anchor = sign_zone(lab, ".", root)
    nsd = lab.nsd(zones)
    stubs = "".join(f'\nstub-zone:\n name: "{origin}"\n stub-addr: 127.0.0.1@{nsd.port}' for origin in zones)
    server = unbound(lab, f'trust-anchor: "{anchor}"\nede: yes\naggressive-nsec: no{stubs}')
    server.anchor = anchor
    lab.larderd()
    return server


def outcome(reply):
    records = [{(rrset.name, record) for rrset in section for record in rrset}
               for section in (reply.answer, reply.authority, reply.additional)]
    return rcode(reply), dns.flags.to_text(reply.flags), reply.edns, reply.ednsflags, records


def mixes():
    for edns, cd, ad, tcp in itertools.product(["none", "plain", "do"], [False, True], [False, True], [False, True]):
        options = {} if edns == "none" else {"use_edns": 0, "payload": 1232, "want_dnssec": edns == "do"}
        yield {"cd": cd, "flags": dns.flags.RD | (dns.flags.AD if ad else 0), **options}, tcp


def test_replies_agree_with_the_validators_own_on_a_miss_and_on_a_hit(validator, lab, module_lab):
    uncached = lab.resolver(validator)  # This lab has no larderd, so each query is a miss.
    cached = start(module_lab, validator)
    seen = set()
    for name, rdtype in QUESTIONS:
        for options, tcp in mixes():
            query = make_query(name, rdtype, **options)
            if options["flags"] == dns.flags.RD and "use_edns" not in options:
                cached.ask(query, tcp=tcp)  # The plainest possible query fills both caches.
            expected = outcome(ask(validator.port, query, tcp=tcp))
            assert outcome(uncached.ask(query, tcp=tcp)) == expected, (name, rdtype, options, tcp)
            assert outcome(cached.ask(query, tcp=tcp)) == expected, (name, rdtype, options, tcp)
            seen.add((expected[0], "AD" in expected[1]))
    assert seen == {("SERVFAIL", False), *itertools.product(["NOERROR", "NXDOMAIN"], [False, True])}
    assert cached.metric("hits_total") > 0.85 * 24 * len(QUESTIONS)


def test_delv_validates_through_it(validator, module_lab):
    resolver = module_lab.resolver(validator, "--tag", "delv")
    tag, algorithm, digest_type, digest = validator.anchor.split()[-4:]
    anchors = module_lab.path / "anchors.conf"
    anchors.write_text(f'trust-anchors {{ . static-ds {tag} {algorithm} {digest_type} "{digest}"; }};')
    for name, verdict in {"alias.secure": "; fully validated", "a.wild.hashed": "; fully validated",
                          "gone.secure": "; negative response, fully validated", "www.insecure": "; unsigned answer",
                          "www.bogus": "resolution failed"}.items():
        result = module_lab.run(require("delv"), "@127.0.0.1", "-p", resolver.port, "-a", anchors, name, check=False)
        assert verdict in result.stdout + result.stderr, name


@pytest.fixture(scope="module")
def certificates(module_lab):
    """Provides a folder with two self-signed certificates for dns.example and 127.0.0.1."""
    for name in "server", "stranger":
        self_sign(module_lab, name, f"{name}.key", f"{name}.pem", "DNS:dns.example,IP:127.0.0.1")
    return module_lab.path


@pytest.fixture(scope="module")
def over_tls(module_lab, certificates):
    port = free_port()
    server = unbound(module_lab, f"""
        interface: 127.0.0.1@{port}
        interface: 127.0.0.2@{port}
        tls-port: {port}
        tls-service-key: "{certificates}/server.key"
        tls-service-pem: "{certificates}/server.pem"
        log-queries: yes
        local-zone: "." redirect
        local-data: ". 300 A 192.0.2.1"
    """)
    server.tls_port = port
    return server


def trusting(certificates, name):
    return f'tls_ca_file = "{certificates}/{name}.pem"'


@pytest.mark.parametrize("name", ["#DNS.example.", ""])
def test_tls_queries_are_pipelined_on_one_connection(lab, over_tls, certificates, name):
    resolver = start(lab, f"tls://127.0.0.1:{over_tls.tls_port}{name}", settings=trusting(certificates, "server"))
    with Client(resolver) as client:
        for _ in range(2):
            for number in range(50):
                client.send(f"n{number}.example")
            assert [rdata(client.receive()) for _ in range(50)] == [["192.0.2.1"]] * 50
    sockets = lab.run(require("ss"), "-Htnp", "state", "established", f"dport = {over_tls.tls_port}").stdout
    assert sockets.count(f"pid={resolver.workers()[0]},") == 1


def test_the_systems_certificates_are_trusted_by_default(lab, over_tls, certificates):
    resolver = lab.resolver(f"tls://127.0.0.1:{over_tls.tls_port}#dns.example",
                            env={"SSL_CERT_FILE": certificates / "server.pem"})
    assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]


@pytest.mark.parametrize("upstream, trusted, said", [
    ("127.0.0.1:{}#other.example", "server", "hostname mismatch"),
    ("127.0.0.2:{}", "server", "IP address mismatch"),
    ("127.0.0.1:{}#dns.example", "stranger", "self.signed certificate"),
])
def test_a_wrong_certificate_gets_no_query(lab, over_tls, certificates, upstream, trusted, said):
    resolver = start(lab, "tls://" + upstream.format(over_tls.tls_port), settings=trusting(certificates, trusted))
    reply = resolver.ask("secret.example", use_edns=0)
    assert (rcode(reply), errors(reply)) == ("SERVFAIL", [23])
    assert re.search(f"certificate is not accepted: {said}", resolver.log, re.I)
    assert "secret.example" not in over_tls.log


def test_tls_never_falls_back_to_plain_text(lab, certificates):
    with socket.create_server(("127.0.0.1", free_port())) as plain, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(plain.getsockname())
        udp.setblocking(False)
        plain.settimeout(30)
        resolver = start(lab, f"tls://127.0.0.1:{plain.getsockname()[1]}", settings=trusting(certificates, "server"))
        with Client(resolver) as client:
            client.send("secret.example")
            for _ in range(2):  # A connection that fails is tried once more.
                with plain.accept()[0] as connection:
                    hello = connection.recv(65535)
                    assert hello.startswith(b"\x16\x03") and b"secret" not in hello
                    connection.sendall(frame(respond(make_query("secret.example")).to_wire()))
            assert rcode(client.receive()) == "SERVFAIL"
        with pytest.raises(BlockingIOError):
            udp.recv(512)


def test_a_server_that_closes_after_each_reply_costs_no_query(lab, certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / "server.pem", certificates / "server.key")
    sizes = []

    def serve(listener):
        for _ in range(5):
            with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                wire = read_frame(connection)
                sizes.append(len(wire))
                query = dns.message.from_wire(wire)
                connection.sendall(frame(respond(query, f"{query.question[0].name} 300 A 192.0.2.1").to_wire()))
                wait_until(lambda: answered >= len(sizes))

    answered = 0
    with socket.create_server(("127.0.0.1", free_port())) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        resolver = start(lab, f"tls://127.0.0.1:{listener.getsockname()[1]}", settings=trusting(certificates, "server"))
        with Client(resolver) as client:
            for number in range(1, 6):
                client.send(f"{'n' * number}.example")
            for answered in range(1, 6):
                assert rdata(client.receive()) == ["192.0.2.1"]
    assert sizes == [128] * 5  # Padding hides the name's length.
