apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cupdask
resources:
  - kubernetes/namespace.yaml
  - kubernetes/storage.yaml
  - kubernetes/network-policy.yaml
  - kubernetes/retraining.yaml
configMapGenerator:
  - name: cupdask-profile
    files: [kubernetes.toml]
