#!/usr/bin/env bash
# The job that submit.sh starts first: a coordinator, and the user's command as its client. When it
# is requeued, the coordinator takes up its state again, and the command joins the same job.
set -euo pipefail
svmcert=$1 state=$2 name=$3 poll=$4
shift 4

trap 'exit 3' TERM
trap 'trap "" TERM; jobs -p | xargs -r kill 2>/dev/null || true; wait' EXIT

# The client must not be given the last node's address. Workers read theirs again until it works.
rm -f "$state/client.access"
"$svmcert" coordinator --state "$state" --listen 0.0.0.0:0 &
coordinator=$!
until [[ -e $state/client.access ]]; do
  kill -0 "$coordinator" 2>/dev/null || exit 3
  sleep 1
done

"$svmcert" "$1" --cluster "$state/client.access" "${@:2}" &
client=$!

# A client would wait for ever. A Slurm that does not answer is no reason to stop it.
while sleep "$poll"; do
  if ! kill -0 "$coordinator" 2>/dev/null; then
    echo "The coordinator has stopped. Submit the command again to resume it."
  elif left=$(squeue --all --me --noheader --name "$name-worker") && [[ ! $left ]]; then
    echo "No worker is left. Submit the command again to resume it."
  else
    continue
  fi
  kill "$client"
  break
done &

status=0
wait "$client" || status=$?
# An interrupted command may be about to be requeued, and would then need its workers.
((status > 2)) || scancel --user "$UID" --name "$name-worker" || true
exit "$status"
