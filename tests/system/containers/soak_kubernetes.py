"""The manifests, applied with kubectl and rolled out by Kubernetes' own controllers. kubelet.py runs their pods."""

import contextlib
import itertools
import re
import shutil
import signal
import time

import pytest

from containers.cluster import KUBE_DNS, SERVICE, Cluster, missing_programs
from containers.kubelet import Kubelet
from containers.support import LARDER_USER, LINK_LOCAL, node_state
from harness import ROOT, Lab, http_get, require, wait_until
from resolver.support import WWW, own_network

WEB = "web.default.svc.cluster.local"
NAME_SERVER = "10.0.1.53"
RESOLVER = "larder-resolver"

pytestmark = pytest.mark.skipif(bool(missing_programs()), reason=f"PATH lacks {', '.join(missing_programs())}; "
                                "see docs/containers.md")


class Node:
    """The cluster, a copy of the manifests that a test may edit, and a pod that asks."""

    def __init__(self, lab, cluster, kubelet):
        self.lab, self.cluster, self.kubelet = lab, cluster, kubelet
        self.manifests = lab.path / "manifests"
        self._client = cluster.add_pod_network()[1]
        self._loads = itertools.count()

    def edit(self, file, old, new):
        path = self.manifests / "base" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def apply(self, variant="kube-dns-ip"):
        result = self.cluster.kubectl("apply", "--validate=strict", "--kustomize", self.manifests / variant)
        assert result.stderr == ""  # Any warning of the API server's would be here.

    def roll_out(self, daemon_set=RESOLVER):
        """Waits until one pod is left, and returns it."""
        self.cluster.kubectl("rollout", "status", "--timeout=120s", f"daemonset/{daemon_set}")
        wait_until(lambda: len(self.kubelet.pods_of(daemon_set)) == 1, "the old pod to end")
        return self.kubelet.pods_of(daemon_set)[0]

    def install(self, variant="kube-dns-ip"):
        self.apply(variant)
        server, resolver = self.roll_out("larderd"), self.roll_out()
        wait_until(lambda: "larder_resolver_cache_connected 1" in http_get(9253, "/metrics")[1], "the cache")
        return server, resolver

    def remove(self):
        self.cluster.kubectl("delete", "--ignore-not-found", "--kustomize", self.manifests / "base")
        wait_until(lambda: not self.kubelet.pods_of(RESOLVER) + self.kubelet.pods_of("larderd"), "the pods to end")

    def successor(self):
        return wait_until(lambda: [pod for pod in self.kubelet.pods_of(RESOLVER)[1:] if pod.container], "a new pod")[0]

    def state(self):
        return node_state(self.cluster.backend)

    def dig(self, server, *query):
        return self.lab.run(*self._client, require("dig"), f"@{server}", "+short", "+tries=1", "+timeout=2", *query,
                            check=False).stdout.strip()

    @contextlib.contextmanager
    def load_that_loses_nothing(self):
        """Asks at both addresses and over both protocols. One query in five is for a new name."""
        loads = []
        with self.kubelet.lock:
            for server, mode in (LINK_LOCAL, "udp"), (KUBE_DNS, "udp"), (KUBE_DNS, "tcp"):
                number = next(self._loads)
                queries = self.lab.path / f"queries{number}"
                queries.write_text("".join(f"10-{number}-{i // 256}-{i % 256}.default.pod.cluster.local A\n"
                                           + f"{WEB} A\n{WWW} A\n" * 2 for i in range(30000)))
                loads.append(self.lab.start(*self._client, require("stdbuf"), "-oL", require("dnsperf"), "-s", server,
                                            "-m", mode, "-d", queries, "-c", 4, "-Q", 1000, "-l", 300, "-t", 3,
                                            ready="Sending queries"))
        try:
            yield
            time.sleep(4)  # A query counts as lost only once its time has run out.
        finally:
            for load in loads:
                load.signal(signal.SIGINT)
                load.wait()
        counts = [{name: int(n) for name, n in re.findall(r"Queries (\w+): +(\d+)", load.log)} for load in loads]
        print(f"\n{sum(each['sent'] for each in counts)} queries, {sum(each['lost'] for each in counts)} lost")
        for load, count in zip(loads, counts):
            assert count["lost"] == 0 and count["completed"] > 1000, load.log
            assert re.search(r"Response codes: +NOERROR \d+ \(100.00%\)\n", load.log), load.log


@pytest.fixture(scope="module", params=["iptables nft", "iptables legacy", "nftables nft"])
def cluster_node(request, image):
    """Its parameter is kube-proxy's mode, and the backend of the node's iptables."""
    with own_network(NAME_SERVER), Lab() as lab:
        lab.upstream(host=NAME_SERVER, port=53)
        cluster = Cluster(lab, *request.param.split())
        with contextlib.closing(Kubelet(cluster, image, NAME_SERVER)) as kubelet:
            node = Node(lab, cluster, kubelet)
            wait_until(lambda: node.dig(KUBE_DNS, WEB) == SERVICE, "CoreDNS to answer through kube-proxy")
            yield node


@pytest.fixture
def node(cluster_node):
    """Afterwards, deleting the manifests must leave no trace in the network, and give kube-dns its address back."""
    shutil.copytree(ROOT / "packaging/kubernetes", cluster_node.manifests, dirs_exist_ok=True)
    yield cluster_node
    cluster_node.remove()
    shutil.rmtree(cluster_node.kubelet.host_root / "run/larder-cache")
    assert cluster_node.state() == []
    assert cluster_node.dig(KUBE_DNS, WEB) == SERVICE
    assert cluster_node.dig(KUBE_DNS, WWW) != "192.0.2.1"  # This CoreDNS forwards nothing.


def tracked_queries(node, server):
    return node.lab.run(require("conntrack"), "-L", "--orig-dst", server).stdout.splitlines()


def test_pods_get_answers_at_both_addresses_with_no_connection_tracking(node):
    assert node.dig(KUBE_DNS, WEB) == SERVICE and tracked_queries(node, KUBE_DNS)
    server, resolver = node.install()
    node.lab.run(require("conntrack"), "-D", "--orig-dst", KUBE_DNS, check=False)
    for address, transport in itertools.product((LINK_LOCAL, KUBE_DNS), ("+notcp", "+tcp")):
        assert node.dig(address, transport, WEB) == SERVICE
        assert node.dig(address, transport, "-x", SERVICE) == f"{WEB}."
        assert node.dig(address, transport, WWW) == "192.0.2.1"
        assert node.lab.run(require("dig"), f"@{address}", transport, "+short", WEB).stdout == f"{SERVICE}\n"
        assert tracked_queries(node, address) == []
    assert set(server.container.credentials("larderd") + resolver.container.credentials(RESOLVER)) == {(LARDER_USER, 0)}
    for pod in server, resolver:
        assert WEB in pod.container.execute("larder", "dump").stdout

    for job, metric in ("larderd", "larder_entries"), (RESOLVER, "larder_resolver_hits_total"):
        [found] = node.cluster.request("GET", "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
                                       f"?labelSelector=kubernetes.io/service-name={job}")["items"]
        page = http_get(found["ports"][0]["port"], "/metrics", found["endpoints"][0]["addresses"][0])[1]
        assert re.search(rf"^{metric} [1-9]", page, re.M)


def test_the_base_leaves_the_address_of_kube_dns_alone_and_restores_what_is_flushed(node):
    node.install("base")
    state = node.state()
    assert state and KUBE_DNS not in "".join(state)
    assert node.dig(LINK_LOCAL, WEB) == node.dig(KUBE_DNS, WEB) == SERVICE

    node.cluster.iptables("-t", "raw", "-F")
    node.cluster.iptables("-D", "INPUT", "-j", "LARDER-DNS")
    node.lab.run(require("ip"), "address", "del", f"{LINK_LOCAL}/32", "dev", "lo")
    wait_until(lambda: node.state() == state, "the address and the rules to return")
    assert node.dig(LINK_LOCAL, WEB) == SERVICE


def test_rolling_updates_of_both_daemon_sets_lose_no_query_and_keep_the_cache(node):
    node.edit("resolver.toml", "max_ttl = 30", "max_ttl = 300")
    server, old = node.install()
    state = node.state()
    assert node.dig(LINK_LOCAL, "kube-dns.kube-system.svc.cluster.local") == KUBE_DNS
    with node.load_that_loses_nothing():
        for before, after in (2, 3), (3, 1), (1, 2):
            node.edit("resolver.toml", f"workers = {before}", f"workers = {after}")
            node.apply()
            new = node.roll_out()
            assert f"with {after} worker" in new.container.log and "took over" in new.container.log
            assert old.exit_codes == [0] and "idling" in old.container.log
            assert node.state() == state and "restoring" not in new.container.log
            old = new
        assert re.search(r"^ok +resolver ", new.container.execute("larder", "doctor").stdout, re.M)
        node.cluster.kubectl("rollout", "restart", "daemonset/larderd")
        assert node.roll_out("larderd") is not server
    node.cluster.dns.pause()
    try:
        assert node.dig(LINK_LOCAL, "kube-dns.kube-system.svc.cluster.local") == KUBE_DNS
    finally:
        node.cluster.dns.resume()


def test_a_successor_that_fails_or_hangs_never_becomes_ready_and_the_old_pod_serves_on(node):
    _, old = node.install()
    state = node.state()
    with node.load_that_loses_nothing():
        node.edit("resolver.toml", "workers =", "wokrers =")
        node.apply()
        failing = node.successor()
        wait_until(lambda: len(failing.exit_codes) >= 2, "two failed starts")
        assert set(failing.exit_codes) == {1} and not failing.was_ever_ready

        # This one never starts its resolver, while the old pod answers on the probes' port.
        node.edit("resolver.toml", "wokrers =", "workers =")
        node.edit("resolver.yaml", "command: [node-cache]",
                  "command: [bash, -c, \"trap exit TERM; sleep 600 & wait\"]")
        node.apply()
        wait_until(lambda: not failing.is_alive(), "the failing pod to be deleted")
        hanging = node.successor()
        time.sleep(12)  # This is longer than the probes' period and minReadySeconds together.
        assert not hanging.was_ever_ready
    assert old.is_ready and old.exit_codes == [] and node.state() == state


def test_an_update_that_changes_the_addresses_stalls_and_the_old_pod_serves_on(node):
    _, old = node.install("base")
    state = node.state()
    node.apply("kube-dns-ip")
    new = node.successor()
    wait_until(lambda: new.exit_codes, "the new pod to fail")
    assert old.is_ready and node.state() == state and node.dig(LINK_LOCAL, WEB) == SERVICE


def test_after_a_rollback_the_replaced_pod_serves_again(node):
    node.edit("resolver.yaml", "minReadySeconds: 5", "minReadySeconds: 600")
    node.apply()
    old = wait_until(lambda: [pod for pod in node.kubelet.pods_of(RESOLVER) if pod.is_ready], "a pod")[0]
    state = node.state()
    # The controller keeps an old pod only if that has been ready for minReadySeconds.
    node.cluster.report(old.name, old.address, True, "2020-01-01T00:00:00Z")
    node.cluster.kubectl("rollout", "restart", f"daemonset/{RESOLVER}")
    new = node.successor()
    old.container.wait_for_log("idling")
    node.cluster.kubectl("rollout", "undo", f"daemonset/{RESOLVER}")
    wait_until(lambda: not new.is_alive(), "the new pod to be deleted")
    wait_until(lambda: node.state() == state and node.dig(LINK_LOCAL, WWW) == "192.0.2.1", "the old pod to serve")
    assert node.kubelet.pods_of(RESOLVER) == [old] and old.exit_codes == []


def test_a_pod_that_is_killed_comes_back_with_no_rule_twice(node):
    _, pod = node.install()
    state = node.state()
    pod.container.signal(signal.SIGKILL)
    wait_until(lambda: pod.exit_codes and pod.is_ready, "the restart")
    assert node.state() == state
    assert node.dig(KUBE_DNS, WWW) == "192.0.2.1"
