apiVersion: apps/v1
kind: Deployment
metadata: { name: svmcert-worker }
spec:
  # No replica count, so that applying this again does not undo scaling.
  selector:
    matchLabels: { app.kubernetes.io/name: svmcert-worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: svmcert-worker }
    spec:
      # A stopping worker takes up to 20 seconds to hand over its checkpoints.
      terminationGracePeriodSeconds: 30
      containers:
        - name: worker
          image: svmcert
          args: [worker, --cluster=/access/worker.access, --threads=$(THREADS), --log-format=json]
          env:
            - name: THREADS
              valueFrom: { resourceFieldRef: { resource: requests.cpu } }
          volumeMounts: [{ name: access, mountPath: /access, readOnly: true }]
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 8Gi }
      volumes:
        - name: access
          secret: { secretName: svmcert-worker, defaultMode: 0440 }
