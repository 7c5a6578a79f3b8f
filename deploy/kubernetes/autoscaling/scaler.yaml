apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: svmcert-worker }
spec:
  scaleTargetRef: { name: svmcert-worker }
  minReplicaCount: 0
  maxReplicaCount: 16
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://svmcert-prometheus.svmcert.svc:9090
        query: max(svmcert_backlog_tasks)
        # A failed scrape must keep the workers, and not read as an empty backlog.
        ignoreNullValues: "false"
        # One worker for each 20 unfinished tasks. It is low because a task can take hours.
        threshold: "20"
