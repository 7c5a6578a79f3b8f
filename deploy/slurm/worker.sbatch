#!/usr/bin/env bash
# One task of the array that submit.sh starts: a worker, for as long as the coordinator's job lasts.
set -euo pipefail
svmcert=$1 state=$2 name=$3 poll=$4 device=$5

# Slurm kills whatever outlives this script, so it waits for the worker to hand back its tasks.
trap 'exit 0' TERM
trap 'trap "" TERM; jobs -p | xargs -r kill 2>/dev/null || true; wait' EXIT

waited=0
while true; do
  case $(squeue --all --me --noheader --name "$name" --format %T || echo UNKNOWN) in
    "") scancel "$SLURM_ARRAY_JOB_ID" || true ;;
    # Idle workers may be holding the very cores that a requeued coordinator waits for.
    PENDING) ((++waited < 5)) || scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" || true ;;
    *) waited=0 ;;
  esac
  sleep "$poll"
done &

until [[ -e $state/worker.access ]]; do sleep 1; done
"$svmcert" worker --cluster "$state/worker.access" --threads "$SLURM_CPUS_ON_NODE" --device "$device" &
wait $!
