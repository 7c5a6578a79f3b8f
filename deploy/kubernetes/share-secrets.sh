#!/usr/bin/env bash
# Copies each role's credentials from the coordinator's volume to a Secret of its own. The private
# key stays where it is. Run it after the first start, and after each rotation.
# Its arguments go to kubectl, as in: share-secrets.sh --context production --namespace other
set -euo pipefail

kubectl=(kubectl --namespace svmcert "$@")
coordinator=statefulset/svmcert-coordinator
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

share() {
  local secret=$1 file
  mkdir "$work/$secret"
  for file in "${@:2}"; do
    "${kubectl[@]}" exec "$coordinator" -- cat "/state/$file" >"$work/$secret/${file##*/}"
  done
  # A client-side apply would repeat the secret in an annotation.
  "${kubectl[@]}" create secret generic "$secret" --from-file "$work/$secret" --dry-run=client -o yaml |
    "${kubectl[@]}" apply --server-side --force-conflicts -f -
}

"${kubectl[@]}" rollout status "$coordinator" --timeout 15m
share svmcert-worker worker.access
share svmcert-client client.access
share svmcert-metrics trusted.pem secrets/metrics.token
