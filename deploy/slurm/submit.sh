#!/usr/bin/env bash
# Runs one svmcert command on Slurm: a job for it and its coordinator, and an array of workers.
set -euo pipefail

usage="usage: submit.sh [OPTION]... verify|radius|audit ARGUMENT...

  --workers N             How many workers [default: 4]
  --cpus N                The cores of each worker [default: 4]
  --device DEVICE         Where the workers compute: auto, cpu or cuda [default: auto]
  --dir DIR               A shared folder for the state and logs [default: svmcert-slurm]
  --sbatch OPTION         An sbatch option for both jobs, such as --time=8:00:00. It can be repeated
  --worker-sbatch OPTION  The same for the workers alone, such as --gpus=1
  --poll SECONDS          How often each job asks Slurm about the other [default: 60]

It prints the id of the coordinator's job, whose exit code is the command's.
SVMCERT names the binary, if it is not on the PATH."

refuse() {
  echo "error: $1" >&2
  exit 2
}

workers=4 cpus=4 device=auto dir=svmcert-slurm poll=60 for_both=() for_workers=()
while [[ ${1-} == -* ]]; do
  case $1 in
    -h | --help) echo "$usage" && exit ;;
    --) shift && break ;;
    --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
  esac
  case $1 in
    --workers) workers=${2-} ;;
    --cpus) cpus=${2-} ;;
    --device) device=${2-} ;;
    --dir) dir=${2-} ;;
    --sbatch) for_both+=("${2-}") ;;
    --worker-sbatch) for_workers+=("${2-}") ;;
    --poll) poll=${2-} ;;
    *) refuse "there is no option $1; see --help" ;;
  esac
  [[ ${2-} ]] || refuse "$1 needs a value"
  shift 2
done
for count in workers cpus poll; do
  [[ ${!count} =~ ^[1-9][0-9]*$ ]] || refuse "--$count must be a positive whole number"
done
[[ $device =~ ^(auto|cpu|cuda)$ ]] || refuse "--device must be auto, cpu or cuda"
[[ ${1-} =~ ^(verify|radius|audit)$ ]] || refuse "expected verify, radius or audit; see --help"
for argument; do
  [[ ! $argument =~ ^--(cluster|detach)(=|$) ]] || refuse "leave out $argument: the job has its own cluster"
done
svmcert=$(command -v "${SVMCERT:-svmcert}") || refuse "svmcert is not on the PATH; set SVMCERT"
svmcert=$(realpath "$svmcert")
scripts=$(dirname "$(realpath "$0")")

# The same command in the same folder finds its state again, and no other does.
name=svmcert-$(printf '%s\0' "$(pwd -P)" "$@" | sha256sum | cut -c 1-12)
queued=$(squeue --all --me --noheader --name "$name" --format %i)
[[ ! $queued ]] || refuse "this command is already queued, as job $queued"
dir=$(realpath --canonicalize-missing -- "$dir")/$name
(umask 077 && mkdir -p "$dir")

submit() {
  local id
  id=$(sbatch --parsable --requeue --open-mode append --nodes 1 --ntasks 1 "$@") && echo "${id%%;*}"
}
logs=${dir//%/%%}
shared=("$svmcert" "$dir/state" "$name" "$poll")

# It is held until it has workers, and cancelled if Slurm refuses them.
coordinator=$(submit --cpus-per-task 2 "${for_both[@]}" --hold --job-name "$name" \
  --output "$logs/coordinator.log" "$scripts/coordinator.sbatch" "${shared[@]}" "$@")
trap 'scancel "$coordinator"' EXIT
array=$(submit --cpus-per-task "$cpus" "${for_both[@]}" "${for_workers[@]}" --array "1-$workers" \
  --job-name "$name-worker" --dependency "after:$coordinator" \
  --output "$logs/worker-%a.log" "$scripts/worker.sbatch" "${shared[@]}" "$device")
scontrol release "$coordinator"
trap - EXIT

echo "Job $coordinator runs the command, and job $array its workers. The logs are in $dir" >&2
echo "$coordinator"
