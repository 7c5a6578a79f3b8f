#!/usr/bin/env bash
# A real Prometheus scrapes a coordinator with the shipped file, and answers the autoscalers' query.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"
isolate --map-root-user

ask() {
  curl --silent --noproxy '*' 127.0.0.1:9090/api/v1/query --data-urlencode "query=$1" |
    jq -r '.data.result[].value[1]'
}
backlog=$(sed -n 's/^ *query: //p' "$deploy"/kubernetes/{autoscaling/,gpu-}scaler.yaml | uniq)

start_coordinator
cp state/trusted.pem state/secrets/metrics.token .
sed 's/svmcert-coordinator:7070/127.0.0.1:7070/; s/15s/1s/' "$deploy/prometheus/prometheus.yml" >prometheus.yml
prometheus --config.file prometheus.yml --storage.tsdb.path tsdb --web.listen-address 127.0.0.1:9090 \
  2>prometheus.log &

"$SVMCERT" "${quick_job[@]}" --cluster state/client.access --detach >client.log
eventually prints 1500 ask "$backlog"
"$SVMCERT" worker --cluster state/worker.access 2>worker.log &
eventually prints 0 ask "$backlog"
eventually prints 1500 ask svmcert_finished_tasks_total

"$SVMCERT" rotate --state state metrics
eventually prints 0 ask up
cp state/secrets/metrics.token .
eventually prints 1 ask up
