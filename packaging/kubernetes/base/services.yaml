# A second address for the cluster's DNS pods, since the cache may stand in for kube-dns's own.
apiVersion: v1
kind: Service
metadata:
  name: larder-upstream
spec:
  selector: {k8s-app: kube-dns}
  ports:
    - {name: dns, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
---
# The next two let Prometheus find each pod. They have the names of the jobs that the alerts expect.
apiVersion: v1
kind: Service
metadata:
  name: larderd
  labels: {app.kubernetes.io/name: larderd}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9153"}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: larderd}
  ports:
    - {name: metrics, port: 9153}
---
apiVersion: v1
kind: Service
metadata:
  name: larder-resolver
  labels: {app.kubernetes.io/name: larder-resolver}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9253"}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: larder-resolver}
  ports:
    - {name: metrics, port: 9253}
