# The driver and every worker mount this at once, so its storage class must offer ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cupdask-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 200Gi
