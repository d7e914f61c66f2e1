"""A release's config files, and every setting that it documents, given to today's programs."""

import getpass
import json
import re
import shlex

import pytest

from bench.lab.process import LARDER_READY
from fleet.support import Valkey, make_certificate
from harness import ROOT, ask, free_port, http_get, rdata, wait_until
from releases.support import WWW, entries, wait_for_names
from resolver.support import address, rcode


def documented_settings(release):
    """Returns each key in the tables of the release's manual, with its default as TOML, or None if it has none."""
    manual = (release.source / "docs/configuration.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \|[^|]*\| ([^|]*) \|[^|]*\|$", manual, re.M)
    settings = {key: default[1:-1] if re.fullmatch(r"`[^`$]+`", default) else None for key, default in rows}
    assert {"listen", "block_lists"} <= settings.keys(), "the first or the last table was not understood"
    return settings


def check_config(side, text, *flags):
    path = side.path / "resolver.toml"
    path.write_text(text)
    side.run(side.binary("larder-resolver"), "--config", path, "--check-config", *flags)


def test_the_shipped_file_as_it_is_and_with_its_comments_made_settings(lab, release):
    text = (release.prefix / "share/doc/larder/examples/resolver.toml").read_text()
    uncommented, count = re.subn(r"^#(?=\S)", "", text, flags=re.M)
    assert count > 0
    for variant in text, uncommented:
        # The file names /etc/resolv.conf, which need not list a server here.
        check_config(lab, variant, "--upstream", "127.0.0.1:5300")


def test_the_example_and_the_defaults_in_the_manual(lab, release):
    examples = re.findall(r"```toml\n(.*?)```", (release.source / "docs/configuration.md").read_text(), re.S)
    assert examples
    for example in examples:
        check_config(lab, example)
    defaults = "".join(f"{key} = {value}\n" for key, value in documented_settings(release).items() if value)
    check_config(lab, defaults, "--upstream", "127.0.0.1:5300")


def test_a_file_with_every_documented_setting_takes_effect(lab, old, release):
    lab.larderd()
    upstream, forwarded = lab.upstream(address(1, ttl=86400)), lab.upstream(address(2, ttl=5))
    certificate, with_key = make_certificate(lab, "valkey.example")
    tls_port = free_port()
    Valkey(lab, "--requirepass", "secret", "--tls-port", tls_port, "--tls-cert-file", certificate,
           "--tls-key-file", with_key, "--tls-ca-cert-file", certificate)
    for name, text in ("password", "secret"), ("hosts", "192.0.2.7 printer.example"), ("blocked", "ads.example"):
        (lab.path / name).write_text(text + "\n")
    port, metrics_port = free_port(), free_port()
    values = {
        "listen": [f"127.0.0.1:{port}"], "workers": 3, "user": getpass.getuser(),
        "metrics": f"127.0.0.1:{metrics_port}", "query_log": "queries", "upstream": [upstream.address],
        "tls_ca_file": str(certificate), "dir": str(lab.cache_dir), "tag": "blue", "min_ttl": 1000, "max_ttl": "50m",
        "valkey": [f"tls://127.0.0.1:{tls_port}#valkey.example"], "valkey_timeout_ms": 2000,
        "valkey_password_file": "password", "valkey_ca_file": str(certificate), "valkey_cert_file": str(with_key),
        "allow": ["203.0.113.0/24"], "hosts": ["hosts"], "block_lists": ["blocked"]}
    settings = {key: json.dumps(values[key]) if key in values else default
                for key, default in documented_settings(release).items()}
    assert None not in settings.values(), "a setting with no default needs a value above"
    text = "".join(f"{key} = {value}\n" for key, value in settings.items())
    text += f'[forward]\n"corp.example" = ["{forwarded.address}"]\n'
    check_config(old, text)

    resolver = lab.start(lab.binary("larder-resolver"), "--config", lab.path / "resolver.toml",
                         env={"LARDER_DIR": lab.new_cache_dir()})
    resolver.wait_for_log(r"\bready\b")
    assert len(resolver.children()) == 3
    wait_until(lambda: "larder_resolver_valkey_up 1" in http_get(metrics_port, "/metrics")[1],
               "the resolver to use Valkey")
    for name, ip, ttl in (WWW, "192.0.2.1", 3000), ("www.corp.example.", "192.0.2.2", 1000):
        reply = ask(port, name)
        assert rdata(reply) == [ip] and ttl - 500 < reply.answer[0].ttl <= ttl
    assert rdata(ask(port, "printer.example.")) == ["192.0.2.7"]
    assert rcode(ask(port, "ads.example.")) == "NXDOMAIN"
    wait_until(lambda: (lab.path / "queries").read_text().count("\n") == 4, "the query log")
    wait_for_names(lab, [WWW])
    assert {entry.tag for entry in entries(lab)} == {"blue"}


@pytest.mark.parametrize("program, variable", [("larderd", "LARDERD_FLAGS"), ("larder-cachedb", "CACHEDB_FLAGS")])
def test_the_flags_in_the_shipped_defaults_file(lab, release, program, variable):
    text = (release.prefix / "share/doc/larder/examples/larder.default").read_text()
    flags = shlex.split(re.search(rf'^{variable}="(.*)"$', text, re.M)[1])
    flags = [lab.path / flag.rpartition("/")[2] if flag.startswith("/") else flag for flag in flags]
    lab.larderd().terminate()  # This leaves a small arena, whose size the next larderd keeps.
    process = lab.start(lab.binary(program), *flags, ready=LARDER_READY)
    assert process.terminate() == 0
    # Users keep this file through an upgrade, so the unit has to go on reading the same variable.
    assert f"${variable}" in (ROOT / f"packaging/systemd/{program}.service.in").read_text()
