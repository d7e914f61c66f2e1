"""The resolver starts with what is usable, says once what is not, and takes up the rest when it comes."""

import ctypes
import errno
import signal
import socket
import time

import pytest

from harness import ask, binary, free_port, http_get, rdata, require, run, unavailable, wait_until
from resolver.support import WWW, address, own_network, rcode, refusal, start

FROM_RESOLV_CONF = 'upstream = "./resolv.conf"\n'


def ip(*words):
    run(require("ip"), *words)


def without_ipv6_sockets():
    """Returns a preexec_fn after which IPv6 sockets fail as they do on a kernel booted with ipv6.disable=1."""
    try:
        seccomp = ctypes.CDLL("libseccomp.so.2")
    except OSError as cause:
        unavailable(str(cause))
    allow, fail_with, equals = 0x7FFF0000, 0x50000, 4
    seccomp.seccomp_init.restype = ctypes.c_void_p

    def install():
        rules = ctypes.c_void_p(seccomp.seccomp_init(allow))
        first_argument_is_ipv6 = (ctypes.c_uint32 * 6)(0, equals, socket.AF_INET6)
        assert seccomp.seccomp_rule_add_array(rules, fail_with | errno.EAFNOSUPPORT,
                                              seccomp.seccomp_syscall_resolve_name(b"socket"), 1,
                                              first_argument_is_ipv6) == 0
        assert seccomp.seccomp_load(rules) == 0
    return install


def rewrite(path, text):
    path.write_text(text)


def replace(path, text):
    path.with_name("new").write_text(text)
    path.with_name("new").rename(path)


def point_elsewhere(path, text):
    path.with_name("target").write_text(text)
    path.with_name("link").symlink_to("target")
    path.with_name("link").rename(path)


def unusable(resolver, kind):
    return resolver.metric("unusable_files", kind=kind)


@pytest.mark.parametrize("host, shown", [("10.8.0.1", "10.8.0.1"), ("fd00:8::1", "[fd00:8::1]")])
def test_an_address_that_comes_later_is_served_without_privileges(lab, host, shown):
    with own_network():
        resolver = lab.resolver(lab.upstream(), "--listen", f"{shown}:53", "--metrics", f"{shown}:80",
                                "--user", "nobody")
        assert resolver.log.count(f"does not have {shown}:53 now") == 1
        assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]
        for change in "add", "delete", "add":
            ip("address", change, host, "dev", "lo", *(["nodad"] if ":" in host else []))
        assert rdata(ask(53, WWW, host=host)) == rdata(ask(53, WWW, host=host, tcp=True)) == ["192.0.2.1"]
        assert http_get(80, "/readyz", shown)[0] == 200


def test_an_address_on_an_interface_that_does_not_exist_is_left_out(lab):
    with own_network():
        resolver = lab.resolver(lab.upstream(), "--listen", "[fe80::1%wg0]:53", "--metrics", "[fe80::1%wg0]:80")
        assert "not listening on [fe80::1%wg0]:53" in resolver.log and rdata(resolver.ask(WWW)) == ["192.0.2.1"]


def test_ipv4_is_served_while_a_sysctl_disables_ipv6(lab):
    with own_network():
        with open("/proc/sys/net/ipv6/conf/all/disable_ipv6", "w") as setting:  # This is the namespace's own.
            setting.write("1")
        resolver = lab.resolver(lab.upstream(), "--listen", "[::1]:53", "--listen", "[::]:54")
        assert "does not have [::1]:53" in resolver.log and rdata(resolver.ask(WWW)) == ["192.0.2.1"]


def test_ipv4_is_served_on_a_kernel_without_ipv6(lab):
    (lab.path / "resolv.conf").write_text(f"nameserver [::1]:{free_port()}\nnameserver {lab.upstream().address}\n")
    six = f"[::1]:{free_port()}"
    resolver = lab.resolver(lab.path / "resolv.conf", "--listen", six, "--metrics", f"[::1]:{free_port()}",
                            preexec_fn=without_ipv6_sockets())
    assert f"not listening on {six}" in resolver.log and f"ready on {resolver.address} with" in resolver.log
    assert rdata(resolver.ask(WWW)) == ["192.0.2.1"]

    alone = lab.run(binary("larder-resolver"), "--listen", six, "--upstream", resolver.address, check=False,
                    preexec_fn=without_ipv6_sockets())
    assert alone.returncode == 1 and "none of the addresses to listen on can be used" in alone.stderr


@pytest.mark.parametrize("text", [None, "", "# No network yet.\nsearch lan\n", "nameserver\nnameserver dns.example\n"],
                         ids=["missing", "empty", "no-server", "bad-lines"])
def test_forwarded_zones_work_until_resolv_conf_has_a_server_and_then_all_names_do(lab, text):
    path = lab.path / "resolv.conf"
    if text is not None:
        path.write_text(text)
    resolver = start(lab, None, settings=f'{FROM_RESOLV_CONF}[forward]\nlan = "{lab.upstream(address(2)).address}"')
    assert (rdata(resolver.ask("nas.lan")), rcode(resolver.ask(WWW))) == (["192.0.2.2"], "SERVFAIL")
    assert unusable(resolver, "resolv_conf") == 1

    path.write_text(f"nameserver {lab.upstream().address}\n")
    resolver.wait_for_log("now using the changed upstreams")
    assert (rdata(resolver.ask(WWW)), unusable(resolver, "resolv_conf")) == (["192.0.2.1"], 0)
    assert resolver.log.count("its servers will be used once it has some") == 1


@pytest.mark.parametrize("change", [rewrite, replace, point_elsewhere])
def test_a_changed_resolv_conf_and_hosts_file_are_used_without_a_signal(lab, change):
    resolv_conf, hosts = lab.new_folder() / "resolv.conf", lab.new_folder() / "hosts"
    resolv_conf.write_text(f"nameserver {lab.upstream(address(1)).address}\n")
    hosts.write_text("192.0.2.7 nas.home\n")
    resolver = start(lab, resolv_conf, settings=f'hosts = "{hosts}"')
    change(resolv_conf, f"nameserver {lab.upstream(address(2)).address}\n")
    change(hosts, "192.0.2.8 nas.home\n")
    resolver.wait_for_log("now using the changed upstreams")
    resolver.wait_for_log("now using the changed hosts files")
    assert (rdata(resolver.ask(WWW)), rdata(resolver.ask("nas.home"))) == (["192.0.2.2"], ["192.0.2.8"])


def test_a_changed_file_does_not_apply_settings_or_lists_that_are_being_edited(lab):
    (lab.path / "hosts").write_text("192.0.2.7 nas.home\n")
    (lab.path / "ads").write_text("ads.example\n")
    resolver = start(lab, lab.upstream(), settings='hosts = "hosts"\nblock_lists = "ads"')
    resolver.settings.write_text("half a line")
    (lab.path / "ads").write_text("half.example\n")
    replace(lab.path / "hosts", "192.0.2.8 nas.home\n")
    resolver.wait_for_log("now using the changed hosts files")
    assert [rcode(resolver.ask(name)) for name in ("ads.example", "half.example")] == ["NXDOMAIN", "NOERROR"]


def test_the_last_good_servers_stay_when_resolv_conf_comes_to_name_this_resolver(lab):
    path = lab.path / "resolv.conf"
    good = f"nameserver {lab.upstream().address}\n"
    path.write_text(good)
    resolver = start(lab, None, settings=FROM_RESOLV_CONF)
    workers = resolver.workers()
    replace(path, f"nameserver {resolver.address}\n")
    wait_until(lambda: unusable(resolver, "resolv_conf") == 1)
    assert "is this resolver itself" in resolver.log and rdata(resolver.ask(WWW)) == ["192.0.2.1"]

    replace(path, "# The lease was renewed.\n" + good)
    wait_until(lambda: unusable(resolver, "resolv_conf") == 0)
    assert resolver.workers() == workers

    path.unlink()
    resolver.signal(signal.SIGHUP)
    resolver.wait_for_log("reloaded")
    assert (rdata(resolver.ask("new.example")), unusable(resolver, "resolv_conf")) == (["192.0.2.1"], 1)


def test_a_wildcard_listener_skips_the_hosts_own_address_in_resolv_conf(lab):
    (lab.path / "resolv.conf").write_text("nameserver 10.8.0.1\nnameserver 10.8.0.2\n")
    with own_network("10.8.0.1"):
        said = lab.run(binary("larder-resolver"), "--check-config", "--listen", "0.0.0.0:53",
                       "--upstream", lab.path / "resolv.conf").stderr
    assert "resolv.conf:1: skipped this line: 10.8.0.1:53 is this resolver itself" in said and ":2:" not in said


def test_a_hosts_file_that_goes_missing_keeps_its_names(lab):
    (lab.path / "hosts").write_text("127.0.0.1 *.dev.test\n192.0.2.7 nas.home\n")
    resolver = start(lab, lab.upstream(), settings='hosts = "hosts"')
    assert rdata(resolver.ask("app.dev.test")) == ["192.0.2.1"]
    (lab.path / "hosts").unlink()
    resolver.wait_for_log("now using the changed hosts files")
    assert (rdata(resolver.ask("nas.home")), unusable(resolver, "hosts")) == (["192.0.2.7"], 1)


def test_a_list_that_failed_to_download_raises_the_gauge_until_it_is_mended(lab):
    path = lab.path / "ads"
    path.write_text("404: Not Found")
    resolver = start(lab, lab.upstream(), settings='block_lists = "ads"')
    assert (rdata(resolver.ask("ads.example")), unusable(resolver, "list")) == (["192.0.2.1"], 1)

    replace(path, "ads.example\n")
    resolver.wait_for_log("now using the changed lists")
    assert (rcode(resolver.ask("ads.example")), unusable(resolver, "list")) == ("NXDOMAIN", 0)

    replace(path, "404: Not Found")
    resolver.signal(signal.SIGHUP)
    resolver.wait_for_log("reloaded")
    assert (rcode(resolver.ask("ads.example")), unusable(resolver, "list")) == ("NXDOMAIN", 1)

    replace(path, "")
    wait_until(lambda: rcode(resolver.ask("ads.example")) == "NOERROR")
    assert unusable(resolver, "list") == 0 and "ads has no rules" in resolver.log


def test_the_query_log_begins_once_its_folder_exists(lab):
    resolver = start(lab, lab.upstream(), settings='query_log = "later/log"')
    assert (rdata(resolver.ask("early.example")), unusable(resolver, "query_log")) == (["192.0.2.1"], 1)
    (lab.path / "later").mkdir()
    resolver.wait_for_log("opened the query log")
    resolver.ask(WWW)
    wait_until(lambda: WWW in (lab.path / "later/log").read_text())
    assert (resolver.log.count("cannot write the query log"), unusable(resolver, "query_log")) == (1, 0)


def test_a_query_log_can_be_added_by_a_reload(lab):
    resolver = start(lab, lab.upstream())
    resolver.settings.write_text('query_log = "log"')
    resolver.signal(signal.SIGHUP)
    resolver.wait_for_log("reloaded")
    resolver.ask(WWW)
    wait_until(lambda: WWW in (lab.path / "log").read_text())


@pytest.mark.parametrize("settings", [FROM_RESOLV_CONF, 'upstream = ["{}", "{}"]\nupstream_order = "listed"'],
                         ids=["resolv.conf", "upstream_order"])
def test_the_first_server_is_used_while_it_works_although_the_second_is_faster(lab, settings):
    private, public = lab.upstream(lambda request: time.sleep(0.005) or address(1)(request)), lab.upstream(address(2))
    (lab.path / "resolv.conf").write_text(f"nameserver {private.address}\nnameserver {public.address}\n")
    resolver = start(lab, None, settings=settings.format(private.address, public.address))
    answers = [rdata(resolver.ask(f"n{i}.example")) for i in range(40)]
    assert answers.count(["192.0.2.1"]) > 30  # On a busy machine, the first can be late enough to lose a few.
    private.close()
    assert rdata(resolver.ask(WWW)) == ["192.0.2.2"]


def test_a_zone_with_a_wildcard_means_the_zone(lab):
    resolver = start(lab, lab.upstream(), settings=f'[forward]\n"*.lan" = "{lab.upstream(address(2)).address}"')
    assert [rdata(resolver.ask(name)) for name in ("lan", "a.b.lan", "plan")] == [["192.0.2.2"]] * 2 + [["192.0.2.1"]]


@pytest.mark.parametrize("setting, warning", [
    ('listen = "10.8.0.1"', "does not have 10.8.0.1:53 now"),
    ('metrics = "10.8.0.1:9154"', "does not have 10.8.0.1:9154 now"),
    ('hosts = "missing"', "cannot read"),
    ('block_lists = "junk"', "junk"),
    ('query_log = "no/folder"', "cannot write the query log"),
    ('[forward]\nlan = "./junk"', "has no usable nameserver line"),
    ('[forward]\n"10.0.0.0/8" = "10.0.0.1"', ":3: the zone '10.0.0.0/8' matches no ordinary name"),
    ("stale_wait_ms = 0", "set serve_stale too"),
])
def test_check_config_warns_of_what_the_resolver_can_start_without(lab, setting, warning):
    (lab.path / "junk").write_text("404: Not Found")
    (lab.path / "a.toml").write_text(f'upstream = "10.0.0.53"\n{setting}')
    with own_network():
        result = lab.run(binary("larder-resolver"), "--config", lab.path / "a.toml", "--check-config")
    said, verdict = result.stderr.splitlines()
    assert warning in said and verdict.endswith("the settings are valid")


@pytest.mark.parametrize("key", ["tls_ca_file", "valkey_ca_file", "valkey_cert_file", "valkey_password_file"])
def test_check_config_fails_without_a_certificate_or_password(lab, key):
    (lab.path / "a.toml").write_text(f'upstream = "127.0.0.1:1"\nvalkey = "tls://127.0.0.1:1"\n{key} = "missing"')
    assert "missing" in refusal(lab, "--config", lab.path / "a.toml", "--check-config")
