"""Stands in for the kubelet, which needs a container runtime. It runs the DaemonSets' pods as their specs say.

It follows commands, variables, volumes, users, capabilities, probes, restarts and deletion. It applies no resource
limit and no seccomp profile.
"""

import re
import signal
import threading
import time
import traceback

from containers.cluster import NODE, NODE_ADDRESS, SYSTEM
from containers.support import readable_file
from harness import http_get


class Kubelet:
    def __init__(self, cluster, image, name_server):
        self.cluster, self.image, self.lab = cluster, image, cluster.lab
        self.host_root = self.lab.folder()  # A hostPath lies in here.
        self.resolv_conf = readable_file(self.lab, "resolv.conf", f"nameserver {name_server}\n")
        self.pods, self.failures = {}, []
        self.lock = threading.Lock()  # A lab is for one thread at a time.
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def close(self):
        self._stopped.set()
        self._thread.join()
        for pod in self.pods.values():
            pod.deleted.set()
            pod.join()
        assert not self.failures, self.failures[0]

    def pods_of(self, daemon_set):
        """Returns its pods that have not ended, oldest first."""
        assert not self.failures, self.failures[0]
        return [pod for pod in list(self.pods.values()) if pod.owner == daemon_set and pod.is_alive()]

    def _run(self):
        while not self._stopped.wait(0.2):
            for found in self.cluster.request("GET", f"{SYSTEM}/pods?fieldSelector=spec.nodeName={NODE}")["items"]:
                name = found["metadata"]["name"]
                if name not in self.pods and "ownerReferences" in found["metadata"]:
                    self.pods[name] = Pod(self, found)
                    self.pods[name].start()
                if "deletionTimestamp" in found["metadata"]:
                    self.pods[name].deleted.set()


class Pod(threading.Thread):
    def __init__(self, kubelet, found):
        super().__init__(name=found["metadata"]["name"])
        self.owner = found["metadata"]["ownerReferences"][0]["name"]
        self.deleted = threading.Event()
        self.container, self.exit_codes = None, []
        self.is_ready = self.was_ever_ready = False
        self._kubelet, self._cluster, self._lab, self._spec = kubelet, kubelet.cluster, kubelet.lab, found["spec"]

    def run(self):
        try:
            with self._kubelet.lock:
                self.address, self._network = ((NODE_ADDRESS, []) if self._spec.get("hostNetwork")
                                               else self._cluster.add_pod_network())
                self._volumes = {volume["name"]: self._make_volume(volume) for volume in self._spec["volumes"]}
            for spec in self._spec.get("initContainers", []):
                assert self._start(spec).wait() == 0
            [spec] = self._spec["containers"]
            while not self.deleted.is_set():
                self._run_container(spec)
                self.deleted.wait(2)
            self._cluster.request("DELETE", f"{SYSTEM}/pods/{self.name}?gracePeriodSeconds=0")
        except Exception:
            self._kubelet.failures.append(traceback.format_exc())

    def _make_volume(self, volume):
        if "hostPath" in volume:
            path = self._kubelet.host_root / volume["hostPath"]["path"].lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            create, mode = {"DirectoryOrCreate": (path.mkdir, 0o755),
                            "FileOrCreate": (path.touch, 0o644)}[volume["hostPath"]["type"]]
            if not path.exists():
                create(mode)
            return path
        if "configMap" in volume:
            [file] = self._cluster.request("GET", f"{SYSTEM}/configmaps/{volume['configMap']['name']}")["data"].items()
            return readable_file(self._lab, *file).parent
        assert "emptyDir" in volume
        path = self._lab.new_folder()
        path.chmod(0o777)
        return path

    def _environment(self, spec):
        services = self._cluster.request("GET", f"{SYSTEM}/services")["items"] * self._spec["enableServiceLinks"]
        env = {service["metadata"]["name"].upper().replace("-", "_") + "_SERVICE_HOST": service["spec"]["clusterIP"]
               for service in services if service["spec"]["clusterIP"] != "None"}
        for variable in spec.get("env", []):
            env[variable["name"]] = re.sub(r"\$\((\w+)\)", lambda name: env.get(name[1], name[0]), variable["value"])
        return env

    def _start(self, spec):
        security = spec["securityContext"]
        assert spec["image"] == self._kubelet.image.name and security["capabilities"]["drop"] == ["ALL"]
        volumes = {mount["mountPath"]: self._volumes[mount["name"]] for mount in spec["volumeMounts"]}
        if self._spec["dnsPolicy"] == "Default":
            volumes["/etc/resolv.conf"] = self._kubelet.resolv_conf
        with self._kubelet.lock:
            return self._kubelet.image.start(
                self._lab, *spec.get("args", []), entrypoint=spec["command"], env=self._environment(spec),
                volumes=volumes, user=security.get("runAsUser"), group=security.get("runAsGroup"),
                capabilities=security["capabilities"].get("add", []), network=self._network)

    def _run_container(self, spec):
        self.container = self._start(spec)
        probes = {kind: _Probe(self, spec, spec.get(f"{kind}Probe")) for kind in ("startup", "readiness", "liveness")}
        while self.container.running and not self.deleted.wait(0.1):
            if not probes["startup"].passes:
                if probes["startup"].poll() is False:
                    break
            elif probes["liveness"].poll() is False:
                break
            else:
                self._set_ready(bool(probes["readiness"].poll()))
        self._set_ready(False)
        if self.container.running:
            self.container.signal(signal.SIGTERM)
        self.exit_codes.append(self.container.wait(self._spec["terminationGracePeriodSeconds"]))

    def _set_ready(self, is_ready):
        if is_ready != self.is_ready:
            self._cluster.report(self.name, self.address, is_ready, time.strftime("%FT%TZ", time.gmtime()))
            self.is_ready = is_ready
            self.was_ever_ready |= is_ready


class _Probe:
    def __init__(self, pod, container, spec):
        self.passes = None if spec else True  # It is None until the probe has passed, or has failed often enough.
        self._pod, self._spec, self._failures = pod, spec, 0
        self._ports = {port.get("name"): port["containerPort"] for port in container.get("ports", [])}
        self._due = time.monotonic() + (spec or {}).get("initialDelaySeconds", 0)

    def poll(self):
        if self._spec and time.monotonic() >= self._due:
            self._due = time.monotonic() + self._spec["periodSeconds"]
            if self._try():
                self.passes, self._failures = True, 0
            else:
                self._failures += 1
                if self._failures >= self._spec["failureThreshold"]:
                    self.passes = False
        return self.passes

    def _try(self):
        if "exec" in self._spec:
            return self._pod.container.execute(*self._spec["exec"]["command"], check=False).returncode == 0
        get = self._spec["httpGet"]
        try:
            port = self._ports.get(get["port"], get["port"])
            return http_get(port, get["path"], get.get("host", self._pod.address))[0] == 200
        except OSError:
            return False
