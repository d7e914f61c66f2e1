apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: larderd
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: larderd}
  # An arena has one writer, so the old pod goes first. The resolver goes on answering meanwhile.
  updateStrategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: larderd}
    spec:
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The kubelet makes the directory for root, and fsGroup does not apply to a hostPath.
        - name: own-cache
          image: larder
          command: [sh, -c, "chown larder:larder /cache && chmod 750 /cache"]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN, FOWNER]}
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 32Mi}
          volumeMounts:
            - {name: cache, mountPath: /cache}
      containers:
        - name: larderd
          image: larder
          command: [larderd]
          args: [--size=64M, "--metrics=0.0.0.0:9153"]
          env:
            - {name: LARDER_DIR, value: /cache}
          ports:
            - {name: metrics, containerPort: 9153}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # The arena counts against the pod that made it. The limit has room for two, which a resize needs.
          resources:
            requests: {cpu: 10m, memory: 80Mi}
            limits: {memory: 192Mi}
          startupProbe:
            httpGet: {path: /metrics, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            timeoutSeconds: 5
          volumeMounts:
            - {name: cache, mountPath: /cache}
      volumes:
        # /run is in memory, as /dev/shm is, but only root can put a link there in the directory's place.
        - name: cache
          hostPath: {path: /run/larder-cache, type: DirectoryOrCreate}
