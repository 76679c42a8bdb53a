# Each week, submit jobs/retrain.toml as a DaskJob. submit refuses while the last one is unfinished.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: cupdask-retrain
spec:
  schedule: "0 2 * * 0"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 900
      template:
        spec:
          serviceAccountName: cupdask-submit
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: submit
              image: registry.example.org/cupdask:0.2.0
              workingDir: /opt/cupdask
              command:
                - cupdask
                - submit
                - jobs/retrain.toml
                - --cluster=/etc/cupdask/kubernetes.toml
                - --data=/data
                - --out=/data/retraining
              resources:
                requests: {cpu: 250m, memory: 1Gi}
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: profile, mountPath: /etc/cupdask}
                - {name: data, mountPath: /data, readOnly: true}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - {name: profile, configMap: {name: cupdask-profile}}
            - {name: data, persistentVolumeClaim: {claimName: cupdask-data}}
            - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cupdask-submit
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cupdask-submit
rules:
  - apiGroups: [kubernetes.dask.org]
    resources: [daskjobs]
    verbs: [create, list, delete]
  # submit deletes a DaskJob whose driver's Pod is gone.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # Each DaskJob's TLS key is in a Secret, which is deleted with it.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cupdask-submit
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cupdask-submit}
subjects:
  - {kind: ServiceAccount, name: cupdask-submit}
