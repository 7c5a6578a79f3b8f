#!/usr/bin/env bash
# The manifests' pods run an audit under a real kubelet, with images built here. It needs root.
# There is no DNS or kube-proxy, so the pods are given the coordinator's address.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"
isolate --uts

image=svmcert-check-$RANDOM$RANDOM
cp -r "$deploy" "$root"/{.dockerignore,LICENSE} .
install --strip "$SVMCERT" svmcert
import_base_image "$image-base" --change 'CMD ["/bin/sleep", "infinity"]'
DOCKER_BUILDKIT=0 docker build --quiet --file deploy/image/Dockerfile --target prebuilt \
  --build-arg "RUNTIME_IMAGE=$image-base" --tag "$image:1" .
docker save --output images.tar "$image:1" "$image-base"
docker rmi "$image:1" "$image-base" >/dev/null

# The kubelet must change neither this machine's folders nor its kernel's settings.
for folder in /run /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done
for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
  cat "/proc/sys/$setting" >"/run/${setting##*/}"
  mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
done
mount --make-rshared /
hostname node
ip address add 10.0.1.1/32 dev lo

install -D /dev/stdin cni/pods.conflist <<'END'
{ "cniVersion": "1.0.0", "name": "pods", "plugins": [
  { "type": "bridge", "isGateway": true, "ipam": { "type": "host-local", "subnet": "10.0.2.0/24" } } ] }
END
cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/$image-base:latest"
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$work/cni" }
END
containerd --config containerd.toml 2>containerd.log &
eventually ctr --namespace k8s.io images import --snapshotter native images.tar

start_api_server
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
oomScoreAdj: 0
evictionHard: { memory.available: 1Mi }
END
kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip 10.0.1.1 --volume-plugin-dir /run/plugins 2>kubelet.log &
kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0 2>scheduler.log &
kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 2>controllers.log &
eventually kubectl wait --for condition=Ready node/node

for volume in a b; do
  mkdir "/var/lib/$volume"
  kubectl create -f - <<END
apiVersion: v1
kind: PersistentVolume
metadata: { name: $volume }
spec:
  capacity: { storage: 1Ti }
  accessModes: [ReadWriteOnce]
  local: { path: /var/lib/$volume }
  nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [{ key: kubernetes.io/os, operator: Exists }] }] } }
END
done

# Only the images and the requests for CPU differ from what is shipped.
cd deploy/kubernetes
sed -i "s|registry.example.com/svmcert, newTag: 0.1.0 }|$image, newTag: '1' }|" kustomization.yaml
sed -i "s|debian:bookworm-slim|$image:1|" files.yaml
sed -i 's/requests: { cpu: "[0-9]"/requests: { cpu: 100m/' coordinator.yaml audit.yaml worker/deployment.yaml
cd "$work"
kubectl apply -f deploy/kubernetes/namespace.yaml
kubectl apply -k deploy/kubernetes
eventually kubectl wait --for condition=Ready pod/svmcert-coordinator-0
deploy/kubernetes/share-secrets.sh
aliases=$(kubectl get pod svmcert-coordinator-0 -o json | jq '[{ip: .status.podIP, hostnames: ["svmcert-coordinator"]}]')
kubectl patch deployment svmcert-worker --patch "{\"spec\": {\"template\": {\"spec\": {\"hostAliases\": $aliases}}}}"

kubectl apply -f deploy/kubernetes/files.yaml
eventually kubectl wait --for condition=Ready pod/svmcert-files
tar -c -C "$root/examples" audit.toml digits.model digits-test.csv | kubectl exec -i svmcert-files -- tar -x -C /data
kubectl create job accept --from cronjob/svmcert-audit --dry-run=client -o json |
  jq --argjson aliases "$aliases" '.spec.template.spec |= (.hostAliases = $aliases | .containers[0].args += ["--accept"])' |
  kubectl create -f -
eventually kubectl wait --for condition=Complete job/accept
counts 1 "The audit passed" kubectl exec svmcert-files -- cat /data/history/latest/index.html || fail "no passing page"

kubectl exec svmcert-coordinator-0 -- svmcert-access client 127.0.0.1:7070 >client.access
kubectl port-forward service/svmcert-coordinator 7070 >forward.log 2>&1 &
"$SVMCERT" "${quick_job[@]}" --cluster client.access --out remote >client.log 2>&1
"$SVMCERT" workers --cluster client.access | grep svmcert-worker
equals_local_run remote "${quick_job[@]}"
kubectl get pods
# Deleting the pods removes their control groups.
kubectl delete namespace svmcert --timeout 3m
