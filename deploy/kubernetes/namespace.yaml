# Not in the kustomization, so that `kubectl delete -k` keeps the results and the audits' history.
apiVersion: v1
kind: Namespace
metadata:
  name: svmcert
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: svmcert-audits, namespace: svmcert }
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 20Gi } }
