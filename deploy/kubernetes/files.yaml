# Holds the audits' volume for an hour, so that `kubectl cp` can reach it.
apiVersion: v1
kind: Pod
metadata: { name: svmcert-files, namespace: svmcert }
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: { type: RuntimeDefault }
  containers:
    - name: files
      image: debian:bookworm-slim
      command: [sleep, 1h]
      securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
      volumeMounts: [{ name: audits, mountPath: /data }]
  volumes:
    - name: audits
      persistentVolumeClaim: { claimName: svmcert-audits }
