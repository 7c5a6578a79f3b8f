apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: svmcert-worker-gpu }
spec:
  scaleTargetRef: { name: svmcert-worker-gpu }
  minReplicaCount: 0
  maxReplicaCount: 2
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://svmcert-prometheus.svmcert.svc:9090
        query: max(svmcert_backlog_tasks)
        # A failed scrape must keep the workers, and not read as an empty backlog.
        ignoreNullValues: "false"
        # A GPU is worth starting only for a large job.
        activationThreshold: "10000"
        threshold: "100000"
