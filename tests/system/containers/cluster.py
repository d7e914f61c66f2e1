"""A real control plane, kube-proxy and CoreDNS, for one node that is the current network namespace."""

import itertools
import json
import os
import shutil
import ssl
import urllib.error
import urllib.request

from harness import require, wait_until

PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubectl", "coredns"]
NODE, NODE_ADDRESS, KUBE_DNS, SERVICE = "node", "10.0.0.1", "10.96.0.10", "10.96.0.80"
SYSTEM = "/api/v1/namespaces/kube-system"

_SERVER = f"https://{NODE_ADDRESS}:6443"
_TOKEN = "for-this-test"


def missing_programs():
    return [name for name in PROGRAMS if not shutil.which(name)]


class Cluster:
    """`proxy_mode` is kube-proxy's, and `backend` is that of the node's iptables."""

    def __init__(self, lab, proxy_mode, backend):
        self.lab, self.backend = lab, backend
        self._subnets = itertools.count(1)
        self._set_up_node()
        self._start_api_server()
        flags = [f"--kubeconfig={self._kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        lab.start("kube-controller-manager", *flags,
                  "--controllers=daemonset,endpointslice,garbagecollector,serviceaccount")
        lab.start("kube-scheduler", *flags)
        resources = {"cpu": "2", "memory": "4Gi", "pods": "20"}
        self.request("POST", "/api/v1/nodes", {
            "metadata": {"name": NODE, "labels": {"kubernetes.io/os": "linux"}},
            "status": {"capacity": resources, "allocatable": resources,
                       "addresses": [{"type": "InternalIP", "address": NODE_ADDRESS}]}})
        self._start_proxy(proxy_mode)
        self._start_dns()

    def request(self, method, path, body=None):
        """Returns the API server's reply, or None if there is no such object."""
        kind = "merge-patch+json" if method == "PATCH" else "json"
        request = urllib.request.Request(_SERVER + path, body and json.dumps(body).encode(), method=method, headers={
            "Authorization": f"Bearer {_TOKEN}", "Content-Type": f"application/{kind}"})
        try:
            with self._opener.open(request, timeout=60) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code == 404:
                return None
            raise OSError(f"{method} {path}: {error.read().decode()}") from None

    def kubectl(self, *arguments, **options):
        return self.lab.run("kubectl", f"--kubeconfig={self._kubeconfig}", f"--cache-dir={self.lab.path}/kubectl",
                            "--namespace=kube-system", *arguments, env={"no_proxy": "*", "NO_PROXY": "*"}, **options)

    def iptables(self, *arguments):
        return self.lab.run(require(f"iptables-{self.backend}"), "-w", *arguments).stdout

    def add_pod_network(self):
        """Returns the address of a new namespace that is routed through the node, and a command that enters it."""
        number = next(self._subnets)
        holder = self.lab.start("unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity", ready="ready")
        enter, subnet = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"], f"10.244.{number}"
        self._ip(f"link add pod{number} up type veth peer name eth0 netns {holder.pid}",
                 f"address add {subnet}.1/24 dev pod{number}")
        self._ip("link set lo up", "link set eth0 up", f"address add {subnet}.2/24 dev eth0",
                 f"route add default via {subnet}.1", network=enter)
        return f"{subnet}.2", enter

    def _ip(self, *commands, network=()):
        self.lab.run(*network, require("ip"), "-batch", "-", input="\n".join(commands) + "\n")

    def _set_up_node(self):
        # The default route ends at a bridge with no ports, so nothing leaves these namespaces.
        self._ip("link add eth0 up type bridge", f"address add {NODE_ADDRESS}/24 dev eth0",
                 "route add default dev eth0")
        self.lab.run(require("sysctl"), "-w", "net.ipv4.ip_forward=1")
        # The kubelet makes this chain. The firewall drops untracked queries unless larder's rules accept them.
        self.iptables("-t", "mangle", "-N", "KUBE-IPTABLES-HINT")
        for match in "-i lo", "-m conntrack --ctstate ESTABLISHED", "-p tcp --dport 6443":
            self.iptables("-A", "INPUT", *match.split(), "-j", "ACCEPT")
        self.iptables("-P", "INPUT", "DROP")

    def _start_api_server(self):
        lab = self.lab
        key, certificate = lab.path / "key", lab.path / "certificate"
        lab.run(require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=kubernetes",
                "-addext", f"subjectAltName=IP:{NODE_ADDRESS}", "-keyout", key, "-out", certificate)
        (lab.path / "tokens").write_text(f"{_TOKEN},admin,admin,system:masters\n")
        self._kubeconfig = lab.path / "kubeconfig"
        self._kubeconfig.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": _SERVER, "certificate-authority": str(certificate)}}],
            "users": [{"name": "test", "user": {"token": _TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate)))
        lab.start("etcd", "--data-dir", lab.folder(), "--listen-client-urls=http://127.0.0.1:2379",
                  "--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380")
        server = lab.start(
            "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", f"--advertise-address={NODE_ADDRESS}",
            f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}", f"--token-auth-file={lab.path}/tokens",
            f"--service-account-key-file={certificate}", f"--service-account-signing-key-file={key}",
            "--service-account-issuer=test", "--service-cluster-ip-range=10.96.0.0/16", "--authorization-mode=RBAC")
        server.wait_until(lambda: self.kubectl("get", "--raw=/readyz", check=False).returncode == 0, "to be ready", 1)

    def _start_proxy(self, mode):
        programs = self.lab.new_folder()
        for family, suffix in itertools.product(("iptables", "ip6tables"), ("", "-save", "-restore")):
            (programs / f"{family}{suffix}").symlink_to(require(f"{family}-{self.backend}{suffix}"))
        require("nft")
        # With these zeros it leaves the machine's limits for connection tracking alone.
        self.lab.start("kube-proxy", f"--kubeconfig={self._kubeconfig}", f"--hostname-override={NODE}",
                       f"--proxy-mode={mode}", "--cluster-cidr=10.244.0.0/16", "--conntrack-max-per-core=0",
                       "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0",
                       env={"PATH": f"{programs}:{os.environ['PATH']}:/usr/sbin"})

    def _start_dns(self):
        address, network = self.add_pod_network()
        (self.lab.path / "Corefile").write_text(
            ". {\n kubernetes cluster.local in-addr.arpa ip6.arpa {\n"
            f"  kubeconfig {self._kubeconfig} test\n  pods insecure\n  ttl 300\n }}\n}}\n")
        self.dns = self.lab.start(*network, "coredns", "-conf", self.lab.path / "Corefile", ready="CoreDNS-")
        self.request("POST", f"{SYSTEM}/services", {"metadata": {"name": "kube-dns"}, "spec": {
            "clusterIP": KUBE_DNS, "selector": {"k8s-app": "kube-dns"},
            "ports": [{"name": protocol.lower(), "port": 53, "protocol": protocol} for protocol in ("UDP", "TCP")]}})
        self.request("POST", "/api/v1/namespaces/default/services",
                     {"metadata": {"name": "web"}, "spec": {"clusterIP": SERVICE, "ports": [{"port": 80}]}})
        # This object stands for the process above, so that the Services that select it get an endpoint.
        wait_until(lambda: self.request("GET", f"{SYSTEM}/serviceaccounts/default"), "the controllers to start")
        self.request("POST", f"{SYSTEM}/pods", {
            "metadata": {"name": "coredns", "labels": {"k8s-app": "kube-dns"}},
            "spec": {"nodeName": NODE, "containers": [{"name": "coredns", "image": "coredns"}]}})
        self.report("coredns", address, True)

    def report(self, pod, address, is_ready, since=None):
        """Sets a pod's status, as the kubelet does."""
        self.request("PATCH", f"{SYSTEM}/pods/{pod}/status", {"status": {
            "phase": "Running", "podIP": address, "podIPs": [{"ip": address}],
            "conditions": [{"type": "Ready", "status": str(is_ready), "lastTransitionTime": since}]}})
