"""The set-up in docs/fleet.md, used as written, from an address that Valkey counts as remote."""

import re

import pytest

from bench.lab.resp import ValkeyError
from cli.support import one_line_error
from fleet.support import LOG_KEY, Host, Valkey, start_cluster
from harness import ROOT, wait_until
from resolver.support import WWW, own_network

REMOTE = "192.0.2.7"
# These lines of the stock configuration file control access. The documented lines go after them.
STOCK = "bind 127.0.0.1 -::1\nprotected-mode yes\n"
ADMIN = "admin", "secret-of-admin"


@pytest.fixture(autouse=True)
def network():
    with own_network(REMOTE):
        yield


def documented_blocks(language=""):
    """Returns the code blocks under "Set-up" in that language, with the passwords filled in."""
    section = (ROOT / "docs/fleet.md").read_text().partition("\n## Set-up\n")[2].partition("\n## ")[0]
    section = re.sub(r"\b([A-Z]+)_PASSWORD\b", lambda found: f"secret-of-{found[1].lower()}", section)
    return [text for kind, text in re.findall(r"^```(\w*)\n(.*?)^```$", section, re.M | re.S) if kind == language]


def assert_refuses_strangers(valkey):
    for command in ("MGET", "larder:1:x"), ("SET", "larder:1:x", "forged"), ("ZADD", LOG_KEY, 0, "x"), ("SCAN", 0):
        with pytest.raises(ValkeyError, match="^NOAUTH"):
            valkey.call_as(None, *command)
    with pytest.raises(ValkeyError, match="^WRONGPASS"):
        valkey.call_as(("default", "anything"), "PING")


def assert_serves_a_fleet(lab, valkey):
    """Starts a host with the documented settings. Only the port differs."""
    settings = documented_blocks("toml")[0].replace(REMOTE, valkey.address)
    password = lab.path / "valkey.password"
    password.write_text("secret-of-larder\n")
    upstream = lab.upstream()
    first, second = (Host(lab, upstream, None, settings=settings) for _ in range(2))
    first.share(WWW)
    second.ask(WWW)
    assert upstream.count() == 1
    assert "1 in Valkey" in first.cli("purge", WWW, "--fleet", "--valkey-password-file", password).stdout
    second.wait_for_purges(1)
    assert second.names() == []


def test_one_server_lets_in_the_fleet_and_nobody_else(lab):
    valkey = Valkey(lab, ip=REMOTE, config=STOCK + documented_blocks()[0], login=ADMIN)
    assert_refuses_strangers(valkey)
    assert_serves_a_fleet(lab, valkey)


def test_a_cluster_with_a_replica_lets_in_the_fleet_and_nobody_else(lab):
    primaries, (replica,) = start_cluster(lab, 1, ip=REMOTE, config=STOCK + "".join(documented_blocks()), login=ADMIN)
    for node in *primaries, replica:
        assert_refuses_strangers(node)
    assert_serves_a_fleet(lab, replica)
    replica("CLUSTER", "FAILOVER")
    wait_until(lambda: b"master_link_status:up" in primaries[0]("INFO", "replication"), "the roles to be swapped")


def test_without_its_line_for_the_default_user_valkey_refuses_remote_hosts_and_larder_says_why(lab):
    """This also shows that Valkey counts the address as remote."""
    valkey = Valkey(lab, ip=REMOTE, config=STOCK + documented_blocks()[0].replace("user default off\n", ""))
    with pytest.raises(ValkeyError, match="^DENIED"):
        valkey("PING")
    result = lab.cli("purge", WWW, "--fleet", "--valkey", valkey.address, check=False)
    assert "user default off" in one_line_error(result)
