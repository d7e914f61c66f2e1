"""The .deb, installed by the real dpkg in a throw-away copy of this machine.

No systemd runs there. A stand-in systemctl records what the package asks of it, and start_unit() runs a unit's own
command line as the unit's own user.
"""

import re
import select
import shlex
import shutil
import socket
from pathlib import Path

import pytest

from harness import BUILD, ROOT, require, run, wait_until
from harness.consumer import unsanitized_only
from harness.machine import UPSTREAM, Machine
from resolver.support import sign_zone

pytestmark = unsanitized_only

UNITS = ["larderd", "larder-resolver", "larder-cachedb"]
APEX = "$TTL 300\n@ SOA ns. hostmaster. 1 3600 600 86400 300\n@ NS ns.\n"


@pytest.fixture(scope="module")
def deb(module_lab):
    require("dpkg-shlibdeps")
    return run(ROOT / "packaging/debian/build", BUILD, module_lab.path).stdout.strip()


@pytest.fixture
def machine(lab, deb):
    machine = Machine(lab)
    shutil.copy(deb, machine.path("/tmp/larder.deb"))
    machine.path("/usr/sbin/policy-rc.d").unlink(missing_ok=True)
    machine.path("/run/systemd/system").mkdir(parents=True)
    machine.replace_program("/usr/bin/systemctl", 'echo "$*" >>/tmp/systemctl.log')
    machine.run("dpkg", "--no-triggers", "--install", "/tmp/larder.deb")
    return machine


def unit_settings(machine, unit):
    text = machine.path("/etc/default/larder").read_text()
    text += machine.path(f"/usr/lib/systemd/system/{unit}.service").read_text()
    return {key: value.strip('"') for key, value in re.findall(r"^(\w+)=(.*)$", text, re.M)}


def start_unit(machine, unit):
    """Waits for READY=1. Each system call of the unit is recorded in /tmp/UNIT.calls."""
    settings = unit_settings(machine, unit)
    assert settings["Type"] == "notify"
    user = settings["User"]
    for kind, parent in ("StateDirectory", "/var/lib"), ("RuntimeDirectory", "/run"), ("LogsDirectory", "/var/log"):
        if kind in settings:
            machine.run("install", "-d", "-o", user, "-g", user, f"{parent}/{settings[kind]}")
    capabilities = "-all" + re.sub(" ?CAP_", ",+", settings.get("AmbientCapabilities", "")).lower()
    command = shlex.split(re.sub(r"\$(\w+)", lambda name: settings[name[1]], settings["ExecStart"]))

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        address = machine.path("/run/notify")
        address.unlink(missing_ok=True)
        manager.bind(str(address))
        address.chmod(0o666)
        manager.setblocking(False)
        process = machine.start(
            "NOTIFY_SOCKET=/run/notify", require("strace"), "-DD", "-f", "-qq", "-A", "-o", f"/tmp/{unit}.calls",
            "setpriv", "--reuid", user, "--regid", settings["Group"], "--init-groups", "--no-new-privs",
            "--inh-caps", capabilities, "--ambient-caps", capabilities, *command)
        process.wait_until(lambda: select.select([manager], [], [], 0)[0] and b"READY=1" in manager.recv(4096),
                           "to tell systemd that it is ready")
    return process


def allowed_calls(group):
    names = re.findall(r"^ +([@\w-]+)$", run("systemd-analyze", "syscall-filter", group).stdout, re.M)
    return {call for name in names for call in (allowed_calls(name) if name.startswith("@") else [name])}


def check_sandbox_allows_what_it_did(machine, unit):
    settings = unit_settings(machine, unit)
    trace = machine.path(f"/tmp/{unit}.calls").read_text()
    calls = set(re.findall(r"^\d+ +(\w+)\(", trace, re.M))
    assert "bind" in calls
    assert calls <= allowed_calls(settings["SystemCallFilter"])
    families = set(re.findall(r" socket\((\w+)", trace))
    assert families and families <= set(settings["RestrictAddressFamilies"].split())


def dig(machine):
    return dig_in_full(machine, "www.example.com", "+short").split()


def dig_in_full(machine, *arguments):
    return machine.run("dig", "@127.0.0.1", "+time=30", "+tries=1", *arguments).stdout


def test_lintian_finds_no_error(deb):
    run(require("lintian"), "--fail-on", "error", deb, timeout=500)


def test_the_units_are_sound_and_hardened(machine):
    require("systemd-analyze")
    for unit in UNITS:
        result = machine.run("systemd-analyze", "verify", f"{unit}.service")
        assert "larder" not in result.stdout + result.stderr
        machine.run("systemd-analyze", "security", "--offline=true", "--threshold=25", f"{unit}.service")
        settings = unit_settings(machine, unit)
        assert [settings[key] for key in ("Restart", "RestartSec", "StartLimitIntervalSec")] == [
            "on-failure", "1s", "0"]


def test_installing_starts_nothing_and_purging_leaves_nothing(machine):
    assert machine.path("/tmp/systemctl.log").read_text() == "--system daemon-reload\n"
    assert not list(machine.path("/etc/systemd").rglob("larder*"))
    assert machine.run("ss", "--no-header", "--listening", "--tcp", "--udp").stdout == ""
    assert machine.run("stat", "--format=%U %a", "/dev/shm/larder").stdout == "larder 750\n"
    assert int(machine.run("id", "--user", "larder").stdout) < 1000  # logind's RemoveIPC spares system users.

    files = [name for name in machine.run("dpkg", "--listfiles", "larder").stdout.split() if "larder" in name]
    assert any(name.endswith("dnsdist/larder.lua") for name in files)
    machine.run("dpkg", "--no-triggers", "--purge", "larder")
    assert re.search(r"stop .*larderd.service", machine.path("/tmp/systemctl.log").read_text())
    assert not [name for name in [*files, "/dev/shm/larder"] if machine.path(name).exists()]


def test_the_services_resolve_on_port_53_and_keep_the_cache_through_an_upgrade(machine):
    for program in "dig", "systemd-analyze":
        require(program)
    nsd = machine.start_nsd()
    config = machine.path("/etc/larder/resolver.toml")
    edited, count = re.subn(r"(?m)^upstream = .*$", f'upstream = ["{UPSTREAM}"]', config.read_text())
    assert count == 1
    config.write_text(edited)

    services = [start_unit(machine, unit) for unit in UNITS]
    assert sorted(dig(machine)) == ["192.0.2.1", "192.0.2.2"]
    wait_until(lambda: machine.run("larder", "get", "www.example.com", check=False).returncode == 0)
    nsd.kill()

    machine.run("dpkg", "--no-triggers", "--install", "/tmp/larder.deb")
    assert re.search(r"try-restart .*larderd.service", machine.path("/tmp/systemctl.log").read_text())
    assert config.read_text() == edited
    assert [service.terminate() for service in services] == [0, 0, 0]
    machine.path("/var/lib/larder/snapshot").unlink()  # Now the answer can come only from the arena itself.
    for unit in UNITS:
        start_unit(machine, unit)
    assert sorted(dig(machine)) == ["192.0.2.1", "192.0.2.2"]

    for unit in UNITS:
        check_sandbox_allows_what_it_did(machine, unit)


def test_the_resolver_starts_before_the_network_and_keeps_only_its_socket_buffers_of_net_admin(machine):
    machine.path("/etc/resolv.conf").unlink(missing_ok=True)
    resolver = start_unit(machine, "larder-resolver")
    trace = machine.path("/tmp/larder-resolver.calls").read_text()
    for option in "SO_RCVBUFFORCE", "SO_SNDBUFFORCE":
        assert set(re.findall(rf"{option}, .* = (\S+)", trace)) == {"0"}
    only_bind_service = f"CapPrm:\t{1 << 10:016x}"
    for pid in resolver.pid, *resolver.children():
        assert only_bind_service in Path(f"/proc/{pid}/status").read_text()


def test_only_the_group_may_look_into_the_cache(machine):
    start_unit(machine, "larderd")
    stats = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--init-groups", "larder", "stats"]
    assert machine.run(*stats, check=False).returncode == 2
    machine.run("adduser", "nobody", "larder")
    machine.run(*stats)


def serve_signed_root(lab, machine, records):
    """Has the machine's Unbound take a small signed root for the real one."""
    zone, anchor = sign_zone(lab, ".", f"{APEX}ns. A {UPSTREAM}\n{records}")
    machine.path("/var/lib/unbound/root.key").write_text(anchor + "\n")
    machine.path("/etc/unbound/hints").write_text(f". 300 NS ns.\nns. 300 A {UPSTREAM}\n")
    machine.path("/etc/unbound/unbound.conf.d/test.conf").write_text("server:\n root-hints: /etc/unbound/hints\n")
    return zone


def test_the_unbound_recipe_recurses_validates_and_can_be_purged(lab, machine):
    require("unbound")
    zones, ds = {}, {}
    for origin, flags in {"good.": [], "bogus.": ["-i", "20200101", "-e", "20200201"]}.items():
        zones[origin], ds[origin] = sign_zone(lab, origin, APEX + "www A 192.0.2.1\n", *flags)
    delegations = "".join(f"{origin} NS ns.\n{record}\n" for origin, record in ds.items())
    zones["."] = serve_signed_root(lab, machine, delegations)
    nsd = machine.start_nsd(zones)

    set_up, purge = re.findall(r"^sudo ((?:/usr|larder).*)$", (ROOT / "docs/recipes.md").read_text(), re.M)
    before = machine.path("/etc/larder/resolver.toml").read_text()
    for _ in range(2):
        machine.run(set_up)
    assert [path.read_text() for path in machine.path("/etc/larder").glob("*~")] == [before]
    assert machine.path("/tmp/systemctl.log").read_text().endswith(
        "enable unbound larderd larder-resolver\nrestart unbound\nrestart larder-resolver\n")
    machine.start("unbound", "-dd", "-p").wait_for_log("start of service")
    for unit in "larderd", "larder-resolver":
        start_unit(machine, unit)

    assert re.search(r"NOERROR.*flags: [a-z ]* ad;.*192\.0\.2\.1", dig_in_full(machine, "www.good"), re.S)
    assert re.search(r"SERVFAIL.*EDE: ", dig_in_full(machine, "www.bogus"), re.S)
    assert "NXDOMAIN" in dig_in_full(machine, "new.good")
    wait_until(lambda: machine.run("larder", "get", "new.good", check=False).returncode == 0)

    # With its server gone, a name that no cache denies any longer can only fail.
    nsd.kill()
    machine.run(*purge.replace("www.example.com", "new.good").split())
    assert "NXDOMAIN" not in dig_in_full(machine, "new.good")
    assert "192.0.2.1" in dig_in_full(machine, "www.good")
