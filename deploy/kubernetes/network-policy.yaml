# Only cupdask's own Pods may reach its Pods. TLS guards Dask's ports, but not those of distributed XGBoost.
# This has effect only where the cluster's network plugin enforces policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cupdask
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: cupdask
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: cupdask
