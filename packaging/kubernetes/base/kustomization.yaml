# A DNS cache on each node, at 169.254.20.10. docs/containers.md says how to use it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - services.yaml
  - larderd.yaml
  - resolver.yaml
# The generated name holds a hash of the file, so a change of settings is a rolling update.
configMapGenerator:
  - name: larder-resolver
    files: [resolver.toml]
images:
  - name: larder
    newTag: 0.2.0
