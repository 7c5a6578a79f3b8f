apiVersion: v1
kind: Service
metadata: { name: svmcert-coordinator }
spec:
  selector: { app.kubernetes.io/name: svmcert-coordinator }
  ports: [{ name: grpc, port: 7070, targetPort: grpc, appProtocol: tls }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: svmcert-coordinator }
spec:
  # There is no standby: a second replica would be a second cluster.
  replicas: 1
  serviceName: svmcert-coordinator
  selector:
    matchLabels: { app.kubernetes.io/name: svmcert-coordinator }
  template:
    metadata:
      labels: { app.kubernetes.io/name: svmcert-coordinator }
    spec:
      containers:
        - name: coordinator
          image: svmcert
          args:
            - coordinator
            - --state=/state
            - --listen=0.0.0.0:7070
            - --advertise=svmcert-coordinator:7070
            - --log-format=json
          ports: [{ name: grpc, containerPort: 7070 }]
          volumeMounts: [{ name: state, mountPath: /state }]
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 8Gi }
          # The kubelet's gRPC probe can use neither TLS nor a token.
          startupProbe:
            exec: { command: [svmcert-health] }
            timeoutSeconds: 15
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            exec: { command: [svmcert-health] }
            timeoutSeconds: 25
            periodSeconds: 30
            failureThreshold: 10
          readinessProbe:
            tcpSocket: { port: grpc }
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 20Gi } }
