#!/usr/bin/env bash
# The manifests pass a real API server, and the Secrets that they mount admit a real worker and client.
# kubelet.sh runs the pods. KEDA_CRD names KEDA's ScaledObject definition, if you have it.
# shellcheck source-path=SCRIPTDIR
KEDA_CRD=${KEDA_CRD:+$(realpath "$KEDA_CRD")} && export KEDA_CRD
source "$(dirname "$0")/lib.sh"
isolate --map-root-user

start_api_server

dry_run() { kubectl apply --dry-run=server --validate=strict --warnings-as-errors "$@"; }
kubectl apply -f "$deploy/kubernetes/namespace.yaml"
kubectl create serviceaccount default
exits 1 kubectl run as-root --image svmcert --dry-run=server
grep -q 'violates PodSecurity "restricted' exits.log || fail "pod security is not enforced"
dry_run -k "$deploy/kubernetes" >/dev/null
dry_run -f "$deploy/kubernetes/files.yaml"

# Again with every optional part. Without KEDA's definition, the scalers' fields go unchecked.
cp -r "$deploy"/{kubernetes,prometheus} .
sed -i 's/# - /- /' kubernetes/kustomization.yaml
kubectl create -f "${KEDA_CRD:--}" <<'END'
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: scaledobjects.keda.sh }
spec:
  group: keda.sh
  scope: Namespaced
  names: { kind: ScaledObject, plural: scaledobjects }
  versions:
    - { name: v1alpha1, served: true, storage: true, schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } } }
END
eventually kubectl get scaledobjects
dry_run -k kubernetes -o json >objects.json
jq -r '.items[] | .kind + "/" + .metadata.name' objects.json
prints '["false"]' jq -c '[.items[].spec.triggers[]?.metadata.ignoreNullValues] | unique' objects.json ||
  fail "a failed scrape would remove the workers"

# Pod security is enforced only on pods, so each template is made into one.
jq '.items[] | (.spec.jobTemplate.spec // .spec) as $owner | select($owner.template)
  | {apiVersion: "v1", kind: "Pod", metadata: {name: .metadata.name}, spec: $owner.template.spec}
  | .spec.volumes += [$owner.volumeClaimTemplates[]?.metadata | {name, emptyDir: {}}]' objects.json >pods.json
dry_run -f pods.json

# A coordinator outside any pod answers for `kubectl exec` and `rollout`. The rest is the real kubectl.
start_coordinator
install -D /dev/stdin stand-in/kubectl <<END
#!/bin/bash
case " \$* " in
  *" rollout "*) ;;
  *" exec "*) cat ".\${*: -1}" ;;
  *) exec "$(command -v kubectl)" "\$@" ;;
esac
END
PATH=$work/stand-in:$PATH
"$deploy/kubernetes/share-secrets.sh"
"$SVMCERT" rotate --state state worker
eventually grep -qFf state/secrets/worker.token state/worker.access
"$deploy/kubernetes/share-secrets.sh"

jq -r '.spec.volumes[] | .secret.secretName // .projected.sources[]?.secret.name // empty' pods.json >mounted
while read -r secret; do
  mkdir -p "$secret"
  kubectl get secret "$secret" -o json | jq -r '.data | to_entries[] | .key + " " + .value' |
    while read -r key value; do base64 --decode <<<"$value" >"$secret/$key"; done
done <mounted
prints "svmcert-client/client.access svmcert-metrics/metrics.token svmcert-metrics/trusted.pem \
svmcert-worker/worker.access" echo svmcert-*/* || fail "the Secrets hold" svmcert-*/*
cmp svmcert-metrics/metrics.token state/secrets/metrics.token
"$SVMCERT" worker --cluster svmcert-worker/worker.access 2>worker.log &
timeout 180 "$SVMCERT" "${quick_job[@]}" --cluster svmcert-client/client.access >client.log 2>&1
