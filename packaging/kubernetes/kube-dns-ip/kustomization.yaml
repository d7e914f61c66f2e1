# The cache also answers at the address of the Service kube-dns, so pods use it with no change to the kubelet.
# This needs kube-proxy in iptables or nftables mode.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: larder-resolver, namespace: kube-system}
      spec:
        template:
          spec:
            containers:
              - name: resolver
                env:
                  - {name: LARDER_ADDRESSES, value: "169.254.20.10 $(KUBE_DNS_SERVICE_HOST)"}
