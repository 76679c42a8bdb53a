apiVersion: v1
kind: Namespace
metadata:
  name: cupdask
  labels:
    pod-security.kubernetes.io/enforce: restricted
