#!/usr/bin/env bash
# Jobs finish under a real Slurm, whose four nodes are network namespaces. It needs root.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"
isolate --uts
# On one core, the job outlasts the faults however large the machine is.
taskset --pid --cpu-list 0 $$ >/dev/null

unset "${!SBATCH_@}" "${!SLURM_@}" "${!SQUEUE_@}" "${!SCANCEL_@}"
export SLURM_CONF=$work/slurm.conf
cat >slurm.conf <<END
ClusterName=check
SlurmctldHost=$(hostname -s)(10.0.0.254)
SlurmUser=root
AuthInfo=socket=/run/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny
StateSaveLocation=/run/slurmctld
SlurmdSpoolDir=/run/slurmd-%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd-%n.pid
SlurmdParameters=config_overrides
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=node[1-4] CPUs=2
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
PartitionName=hidden Nodes=ALL Hidden=YES
END
mount -t tmpfs -o mode=755 tmpfs /run
{ echo 127.0.0.1 localhost && echo "10.0.0.254 $(hostname)" && seq 4 | sed 's/.*/10.0.0.& node&/'; } >hosts
mount --bind hosts /etc/hosts
ip link add switch type bridge
ip address add 10.0.0.254/24 dev switch
ip link set switch up
mungekey --create --keyfile /run/munge.key
munged --socket /run/munge.socket --key-file /run/munge.key --pid-file /run/munge.pid \
  --seed-file /run/munge.seed --log-file /run/munge.log
slurmctld -D 2>slurmctld.log &
for n in 1 2 3 4; do
  ip netns add "node$n"
  ip link add "node$n" up master switch type veth peer name eth0 netns "node$n"
  ip -n "node$n" -batch - <<<"link set lo up"$'\n'"link set eth0 up"$'\n'"address add 10.0.0.$n/24 dev eth0"
  nsenter --net="/run/netns/node$n" unshare --uts sh -c "hostname node$n && exec slurmd -D" 2>>slurmd.log &
done
eventually prints "4 idle" sinfo --noheader --partition usual --format "%D %T"

submit() { "$deploy/slurm/submit.sh" --dir "100% shared" --cpus 1 --worker-sbatch=--exclusive "$@"; }
queue() { squeue --noheader --array --partition usual --states "$1" --format "$2" "${@:3}"; }
ended() { scontrol --oneliner show job "$job" | grep "JobState=$1 .*ExitCode=$2:0"; }
preempt() { sbatch --quiet --partition urgent --nodelist "$1" --exclusive --output /dev/null --wrap "sleep $2"; }
logs() { find "100% shared" -name "$1.log" -exec cat {} +; }
progress() { "$SVMCERT" jobs list --cluster "100% shared"/*/state/client.access; }

echo "A worker is cancelled, a worker is pre-empted, and the coordinator comes back on another node"
job=$(submit --workers 3 "${slow_job[@]}" --out "my run")
exits 2 submit --workers 3 "${slow_job[@]}" --out "my run"
eventually counts 3 "started a worker" logs "worker-*"
eventually counts 1 ' running .* [1-9][0-9.]*%' progress
first_node=$(queue running %N --jobs "$job")
scancel "$((job + 1))_1"
eventually counts 1 handed_over=true logs worker-1
preempt "$(queue running %N --jobs "$((job + 1))_2")" 1
preempt "$first_node" 600
# The coordinator is held until that worker is back, or the job could end without it.
eventually counts 1 . queue pending %i --jobs "$job"
scontrol hold "$job"
eventually counts 2 "started a worker" logs worker-2
scontrol release "$job"
eventually ended COMPLETED 0
eventually prints "" queue pending,running,completing %i
counts 2 "started a job" logs coordinator || fail "the job was not taken up again"
counts 1 "connected to the coordinator" logs worker-3 || fail "a worker did not follow the coordinator"
! grep -q "$first_node:" "100% shared"/*/state/worker.access || fail "the coordinator did not move"
logs coordinator | grep "started a job"
equals_local_run "my run" "${slow_job[@]}"
scancel --partition urgent

echo "Workers that fill the cluster make room for their coordinator, and leave when it is cancelled"
job=$(submit --workers 4 --poll 4 "${slow_job[@]}")
eventually counts 3 worker queue running %j
scontrol requeue "$job"
eventually counts 4 worker queue running %j
eventually counts 1 . queue running %i --jobs "$job"
scancel "$job"
eventually prints "" queue pending,running,completing %i

echo "An audit ends when it has no workers, and the same command resumes it"
audit=(audit "$root/examples/audit.toml" --out history --accept)
job=$(submit --poll 1 --worker-sbatch --hold "${audit[@]}")
eventually counts 1 . queue running %i --jobs "$job"
scancel "$((job + 1))"
eventually ended FAILED 3
job=$(submit --workers 1 "${audit[@]}")
eventually ended COMPLETED 0

echo "A job finishes in a hidden partition, which only root sees by default"
chmod 755 .
install -d -o nobody guest
install "$SVMCERT" guest/svmcert
cp -r "$deploy/slurm" digits{.model,-test.csv} guest
job=$(SVMCERT=$work/guest/svmcert SBATCH_PARTITION=hidden setpriv --reuid nobody --regid nogroup --clear-groups \
  env --chdir guest slurm/submit.sh --dir shared --cpus 1 --workers 1 --poll 1 "${quick_job[@]}")
eventually ended COMPLETED 0
eventually prints "" squeue --all --noheader

echo "Bad input leaves no job behind"
job=$(submit verify missing.model --data digits-test.csv --eps 0.1)
eventually ended FAILED 2
eventually prints "" queue pending,running,completing %i
exits 1 submit --worker-sbatch --partition=missing "${quick_job[@]}"
prints "" queue pending,running %i || fail "a refused submission left a job"
