"""The container image, built by buildah. No container runtime takes part; support.py does what one would."""

import json
import os
import re
import shutil
import signal

import pytest

from containers.support import LARDER_USER, LINK_LOCAL, node_state, readable_file
from harness import ROOT, ask, http_get, rdata, wait_until
from harness.consumer import unsanitized_only
from resolver.support import WWW, address, own_network

pytestmark = unsanitized_only

SERVING = r"larder-resolver: ready on"
MANIFESTS = ROOT / "packaging/kubernetes/base"


@pytest.fixture(autouse=True)
def network(image):
    with own_network("10.0.0.2", "10.96.0.11"):
        yield


def is_healthy(image, container):
    kind, *command = image.config["Healthcheck"]["Test"]
    assert kind == "CMD"
    return container.execute(*command, check=False).returncode == 0


def wait_until_cached(container, port=5353):
    """The resolver may start before larderd, so each try asks for a new name. Returns the one that was stored."""
    names = []

    def stored():
        names.append(f"n{len(names)}.example.")
        ask(port, names[-1])
        dump = container.execute("larder", "dump", check=False).stdout
        return next((name for name in names if name in dump), None)
    return wait_until(stored, "an answer to be cached")


def test_it_is_small_and_is_the_image_that_the_manifests_name(image):
    assert image.archive.stat().st_size < 40e6
    assert image.name == "larder:" + re.search(r"newTag: (\S+)", (MANIFESTS / "kustomization.yaml").read_text())[1]
    assert (image.root / "etc/ssl/certs/ca-certificates.crt").read_text().count("BEGIN CERTIFICATE") > 50
    assert (image.root / "var/lib/dpkg/status.d/libc6").exists()


def test_with_no_flag_it_caches_the_containers_own_name_servers_without_privileges(lab, image):
    upstream = lab.upstream(host="10.0.0.2", port=53)
    volumes = {"/etc/resolv.conf": readable_file(lab, "resolv.conf", "nameserver 10.0.0.2\n")}
    container = image.start(lab, volumes=volumes, ready=SERVING)
    name = wait_until_cached(container)
    upstream.close()
    assert rdata(ask(5353, name)) == rdata(ask(5353, name, host="::1")) == ["192.0.2.1"]
    assert set(container.credentials("larderd") + container.credentials("larder-resolver")) == {(LARDER_USER, 0)}
    assert is_healthy(image, container)
    assert container.terminate() == 0


def test_flags_reach_both_programs_and_a_snapshot_outlives_the_container(lab, image):
    volume = lab.new_folder() / "volume"
    lab.run("cp", "-a", image.root / "var/lib/larder", volume)  # Docker starts a new volume in this way.
    upstream = lab.upstream()

    def start():
        return image.start(lab, "--upstream", upstream.address, "--listen", "127.0.0.1:5300", "--metrics=[::1]:9000",
                           env={"LARDERD_FLAGS": "--size 8M --snapshot /var/lib/larder/snapshot"},
                           volumes={"/var/lib/larder": volume}, ready=SERVING)
    container = start()
    name = wait_until_cached(container, 5300)
    assert is_healthy(image, container)
    assert container.terminate() == 0
    container = start()
    wait_until(lambda: name in container.execute("larder", "dump", check=False).stdout, "the snapshot's entry")


def test_a_mounted_file_configures_it_and_sighup_reloads_that(lab, image):
    text = 'listen = "127.0.0.1:5300"\nupstream = "{}"\n'
    settings = readable_file(lab, "resolver.toml", text.format(lab.upstream(address(1)).address))
    container = image.start(lab, volumes={"/etc/larder": settings.parent}, ready=SERVING)
    assert rdata(ask(5300, WWW)) == ["192.0.2.1"]
    settings.write_text(text.format(lab.upstream(address(2)).address))
    container.signal(signal.SIGHUP)
    container.wait_for_log("reloaded")
    assert rdata(ask(5300, "other.example")) == ["192.0.2.2"]
    assert is_healthy(image, container)


def test_containers_of_one_program_each_share_a_cache_and_are_unhealthy_while_it_hangs(lab, image):
    os.chown(lab.cache_dir, LARDER_USER, LARDER_USER)
    shared = {"volumes": {"/cache": lab.cache_dir}, "env": {"LARDER_DIR": "/cache"}, "ready": r"\bready\b"}
    server = image.start(lab, "larderd", "--size", "8M", **shared)
    resolver = image.start(lab, "larder-resolver", "--listen", "127.0.0.1:5353", "--upstream", lab.upstream().address,
                           "--metrics", "0.0.0.0:9154", **shared)
    wait_until_cached(server)
    assert json.loads(server.execute("larder", "stats", "--json").stdout)["entries"] > 0
    for container in server, resolver:
        wait_until(lambda: is_healthy(image, container))
        container.signal(signal.SIGSTOP)
        assert not is_healthy(image, container)
        container.signal(signal.SIGCONT)


@pytest.mark.parametrize("flags, server_flags, complaint", [
    (["--upstream", "nonsense"], "--size 8M", "larder-resolver: .*nonsense"),
    (["--upstream", "10.0.0.2"], "--size 256M", "larderd: .*/dev/shm"),
    (["--dir", "/cache"], "", "set LARDER_DIR"),
])
def test_a_mistake_ends_the_container_and_names_the_cause(lab, image, flags, server_flags, complaint):
    container = image.start(lab, *flags, env={"LARDERD_FLAGS": server_flags})
    assert container.wait() in (1, 2)
    assert re.search(complaint, container.log)


def start_pod(lab, image, user=0, **env):
    """Runs the command of the resolver's pod. soak_kubernetes.py does that from the manifests, and at length."""
    lock = lab.path / "lock"
    lock.touch()
    settings = readable_file(lab, "resolver.toml", "")
    shutil.copyfile(MANIFESTS / "resolver.toml", settings)
    scratch = readable_file(lab, "started", "").parent  # An earlier container of the pod may have left this file.
    scratch.chmod(0o777)
    volumes = {"/etc/larder": settings.parent, "/run/larder-network.lock": lock, "/tmp": scratch,
               "/etc/resolv.conf": readable_file(lab, "resolv.conf", "nameserver 10.0.0.2\n")}
    env = {"LARDER_ADDRESSES": LINK_LOCAL, "LARDER_UPSTREAM_SERVICE_HOST": "10.96.0.11", **env}
    return image.start(lab, entrypoint=["node-cache"], volumes=volumes, user=user,
                       env={name: value for name, value in env.items() if value is not None},
                       capabilities=re.findall(r"^ +- ([A-Z_]+)\b", (MANIFESTS / "resolver.yaml").read_text(), re.M))


def start_serving_pod(lab, image):
    pod = start_pod(lab, image)
    pod.wait_for_log(SERVING)
    pod.wait_until(lambda: pod.execute("test", "-e", "/tmp/started", check=False).returncode == 0, "to start")
    return pod


def test_a_replaced_pod_idles_and_only_the_last_pod_removes_the_address_and_rules(lab, image):
    cluster = lab.upstream(address(1), host="10.96.0.11", port=53)
    lab.upstream(address(2), host="10.0.0.2", port=53)
    old = start_serving_pod(lab, image)
    state = node_state()
    assert f"-A LARDER-DNS -d {LINK_LOCAL}/32 -p udp -m udp --dport 53 -j NOTRACK" in state

    new = start_serving_pod(lab, image)
    old.wait_for_log("idling")
    assert old.terminate() == 0
    assert node_state() == state
    replies = [ask(53, name, host=LINK_LOCAL) for name in ("web.default.svc.cluster.local", WWW)]
    assert [(rdata(reply), reply.answer[0].ttl) for reply in replies] == [(["192.0.2.1"], 30), (["192.0.2.2"], 30)]
    assert cluster.count(tcp=True) == cluster.count() == 1
    assert http_get(9253, "/readyz")[0] == 200

    assert new.terminate() == 0
    assert node_state() == []


@pytest.mark.parametrize("change, complaint", [
    ({"LARDER_ADDRESSES": None}, "set LARDER_ADDRESSES"),
    ({"LARDER_ADDRESSES": f"{LINK_LOCAL} $(KUBE_DNS_SERVICE_HOST)"}, "'$(KUBE_DNS_SERVICE_HOST)' in LARDER_ADDRESSES"),
    ({"LARDER_ADDRESSES": "10.0.0.2"}, "the interface lo already has 10.0.0.2"),
    ({"LARDER_ADDRESSES": "10.96.0.10"}, "kube-proxy is in IPVS mode"),
    ({"user": LARDER_USER}, "the pod needs root"),
    ({"LARDER_UPSTREAM_SERVICE_HOST": None}, "${LARDER_UPSTREAM_SERVICE_HOST}, which is not set"),
    ({"LARDER_UPSTREAM_SERVICE_HOST": "nonsense"}, "nonsense"),
])
def test_a_pod_that_cannot_serve_says_why_and_changes_nothing(lab, image, change, complaint):
    lab.run("ip", "link", "add", "kube-ipvs0", "type", "bridge")
    lab.run("ip", "address", "add", "10.96.0.10/32", "dev", "kube-ipvs0")
    pod = start_pod(lab, image, **change)
    assert pod.wait() == 1
    assert complaint in pod.log
    assert node_state() == []
