# The CPU worker, with a GPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../worker]
nameSuffix: -gpu
labels:
  - pairs: { app.kubernetes.io/name: svmcert-worker-gpu }
    includeSelectors: true
patches:
  - target: { kind: Deployment }
    patch: |
      - { op: replace, path: /spec/template/spec/containers/0/image, value: svmcert-cuda }
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cuda }
      - { op: add, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1 }
      - op: add
        path: /spec/template/spec/tolerations
        value: [{ key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }]
