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
      # Each thread prepares its own work for the GPU, so a few would leave it idle.
      - op: replace
        path: /spec/template/spec/containers/0/resources/requests
        value: { cpu: "8", memory: 8Gi }
      - { op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 32Gi }
      # For the compiled kernels, since nothing else can be written.
      - { op: add, path: /spec/template/spec/volumes/-, value: { name: cache, emptyDir: {} } }
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: { name: cache, mountPath: /cache }
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: { name: XDG_CACHE_HOME, value: /cache }
      - op: add
        path: /spec/template/spec/tolerations
        value: [{ key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }]
