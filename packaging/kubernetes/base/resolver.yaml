apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: larder-resolver
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: larder-resolver}
  # The new pod starts beside the old one and takes its sockets. The old one stays a while, in case the new one dies.
  updateStrategy:
    rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
  minReadySeconds: 5
  template:
    metadata:
      labels: {app.kubernetes.io/name: larder-resolver}
    spec:
      hostNetwork: true
      dnsPolicy: Default # The pod's resolv.conf then names the node's servers, and not this cache.
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      automountServiceAccountToken: false
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        # Declare no ports. On the host's network they become host ports, and a new pod could not be scheduled.
        - name: resolver
          image: larder
          command: [node-cache]
          env:
            - {name: LARDER_ADDRESSES, value: 169.254.20.10}
            - {name: LARDER_DIR, value: /cache}
          # Kubernetes gives capabilities only to root. The resolver becomes the user larder before it reads a query.
          securityContext:
            runAsUser: 0
            runAsGroup: 10053
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - NET_ADMIN # For the addresses, the rules and large socket buffers.
                - NET_RAW # For the legacy backend of iptables.
                - NET_BIND_SERVICE
                - SETUID
                - SETGID
                - KILL # To stop the resolver, which is another user's.
          # A CPU limit would hold up every lookup on the node.
          resources:
            requests: {cpu: 25m, memory: 32Mi}
            limits: {memory: 256Mi}
          # The old pod answers on port 9253 until the takeover. The other probes wait for this one, which it cannot pass.
          startupProbe:
            exec:
              command: [test, -e, /tmp/started]
            initialDelaySeconds: 1
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {host: 127.0.0.1, path: /readyz, port: 9253}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {host: 127.0.0.1, path: /healthz, port: 9253}
            timeoutSeconds: 5
          volumeMounts:
            - {name: settings, mountPath: /etc/larder, readOnly: true}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            - {name: network-lock, mountPath: /run/larder-network.lock}
            - {name: xtables-lock, mountPath: /run/xtables.lock}
      volumes:
        - name: settings
          configMap: {name: larder-resolver}
        - name: cache
          hostPath: {path: /run/larder-cache, type: DirectoryOrCreate}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 2Mi}
        - name: network-lock
          hostPath: {path: /run/larder-network.lock, type: FileOrCreate}
        - name: xtables-lock
          hostPath: {path: /run/xtables.lock, type: FileOrCreate}
