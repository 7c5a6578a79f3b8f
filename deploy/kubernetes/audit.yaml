apiVersion: batch/v1
kind: CronJob
metadata: { name: svmcert-audit }
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 7
  jobTemplate:
    spec:
      # An audit that is cut short resumes in the next one.
      activeDeadlineSeconds: 82800
      backoffLimit: 3
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions: [{ type: DisruptionTarget }]
          # A failed gate or a bad input would only fail again.
          - action: FailJob
            onExitCodes: { operator: In, values: [1, 2] }
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          containers:
            - name: audit
              image: svmcert
              args: [audit, /data/audit.toml, --out=/data/history, --cluster=/access/client.access]
              volumeMounts:
                - { name: access, mountPath: /access, readOnly: true }
                - { name: audits, mountPath: /data }
              resources:
                requests: { cpu: "1", memory: 2Gi }
                limits: { memory: 8Gi }
          volumes:
            - name: access
              secret: { secretName: svmcert-client, defaultMode: 0440 }
            - name: audits
              persistentVolumeClaim: { claimName: svmcert-audits }
