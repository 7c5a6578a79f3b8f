# KEDA asks a Prometheus for the backlog. This one scrapes only the coordinator, and keeps a day.
apiVersion: v1
kind: Service
metadata: { name: svmcert-prometheus }
spec:
  selector: { app.kubernetes.io/name: svmcert-prometheus }
  ports: [{ name: http, port: 9090, targetPort: http }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: svmcert-prometheus }
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: svmcert-prometheus }
  template:
    metadata:
      labels: { app.kubernetes.io/name: svmcert-prometheus }
    spec:
      containers:
        - name: prometheus
          image: quay.io/prometheus/prometheus:v3.5.0
          args:
            - --config.file=/config/prometheus.yml
            - --storage.tsdb.path=/data
            - --storage.tsdb.retention.time=1d
          ports: [{ name: http, containerPort: 9090 }]
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
            - { name: data, mountPath: /data }
          resources:
            requests: { cpu: 20m, memory: 128Mi }
            limits: { memory: 512Mi }
          readinessProbe:
            httpGet: { path: /-/ready, port: http }
      volumes:
        - name: config
          projected:
            defaultMode: 0440
            sources:
              - configMap: { name: svmcert-prometheus }
              - secret: { name: svmcert-metrics }
        - { name: data, emptyDir: {} }
