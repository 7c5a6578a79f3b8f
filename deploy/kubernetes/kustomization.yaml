apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# namespace.yaml, files.yaml and the scalers' serverAddress name it too.
namespace: svmcert

resources:
  - coordinator.yaml
  - worker
  - audit.yaml
  # Needs NVIDIA's device plugin:
  # - gpu
  # Needs KEDA:
  # - autoscaling
  # Needs both of the above:
  # - gpu-scaler.yaml

images:
  - { name: svmcert, newName: registry.example.com/svmcert, newTag: 0.1.0 }
  - { name: svmcert-cuda, newName: registry.example.com/svmcert, newTag: 0.1.0-cuda }

# Every pod meets the restricted Pod Security Standard, and has no access to the Kubernetes API.
patches:
  - target: { kind: Deployment|StatefulSet }
    patch: |
      - { op: add, path: /spec/template/spec/automountServiceAccountToken, value: false }
      - op: add
        path: /spec/template/spec/securityContext
        value:
          runAsNonRoot: true
          runAsUser: 65532
          runAsGroup: 65532
          fsGroup: 65532
          # Or each start would make the coordinator's secrets readable by the group.
          fsGroupChangePolicy: OnRootMismatch
          seccompProfile: { type: RuntimeDefault }
      - op: add
        path: /spec/template/spec/containers/0/securityContext
        value:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: { drop: [ALL] }

replacements:
  - source: { kind: StatefulSet, fieldPath: spec.template.spec.securityContext }
    targets:
      - select: { kind: CronJob }
        fieldPaths: [spec.jobTemplate.spec.template.spec.securityContext]
        options: { create: true }
  - source: { kind: StatefulSet, fieldPath: spec.template.spec.containers.0.securityContext }
    targets:
      - select: { kind: CronJob }
        fieldPaths: [spec.jobTemplate.spec.template.spec.containers.0.securityContext]
        options: { create: true }
