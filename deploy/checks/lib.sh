# What the checks share. Each runs in a temporary folder, and SVMCERT names the binary.
# shellcheck shell=bash disable=SC2034
set -euo pipefail

check=$(realpath "$0")
root=$(realpath "$(dirname "$check")/../..")
deploy=$root/deploy
SVMCERT=$(realpath -e "${SVMCERT:-$root/target/debug/svmcert}")
export SVMCERT PATH=$PATH:/usr/sbin:/sbin

# Replace this to remove more than the folder.
clean_up() { :; }

finish() {
  local status=$?
  if ((status == 0)); then echo "passed: ${check##*/}"; else tail -v -n 15 ./*.log >&2 2>/dev/null || true; fi
  { jobs -p | xargs -r kill -KILL && wait; } 2>/dev/null || true
  clean_up || true
  rm -rf "$work"
  exit "$status"
}

if [[ ${SVMCERT_CHECK_ISOLATED-} ]]; then
  work=$PWD
else
  work=$(mktemp -d)
  trap finish EXIT
  trap 'exit 1' INT TERM
  cd "$work"
fi

# Starts the check again with its own network, mounts and processes, and any more options of
# unshare. Its servers then take none of the machine's ports, and end with it.
isolate() {
  if [[ ${SVMCERT_CHECK_ISOLATED-} ]]; then
    ip link set lo up
  else
    SVMCERT_CHECK_ISOLATED=1 unshare --net --pid --mount-proc --kill-child "$@" "$check" &
    wait $!
    exit
  fi
}

fail() {
  echo "failed: $*" >&2
  exit 1
}

# Repeats a command until it succeeds.
eventually() {
  local deadline=$((SECONDS + 180))
  until "$@" >eventually.log 2>&1; do
    ((SECONDS < deadline)) || fail "still false after three minutes: $*"
    sleep 0.3
  done
}

exits() {
  local status=0
  "${@:2}" >exits.log 2>&1 || status=$?
  ((status == $1)) || fail "exit code $status, not $1: ${*:2}"
}

prints() { [[ $("${@:2}") == "$1" ]]; }

# Whether a command prints at least so many lines that match a pattern.
counts() { (($("${@:3}" | grep -c -- "$2") >= $1)); }

start_coordinator() {
  "$SVMCERT" coordinator --state state 2>coordinator.log &
  eventually test -e state/client.access
}

# The README's job, with 1,500 tasks.
cp "$root"/examples/digits{.model,-test.csv} .
quick_job=(verify digits.model --data digits-test.csv --eps "0.02,0.05,0.1" --clip "0,1")
# It keeps a core busy for some ten seconds, in short tasks. Its model's name needs quoting.
cp digits.model "it's a \$model"
slow_job=(verify "it's a \$model" --data digits-test.csv --eps 0.1 --clip "0,1" --classes "3,8"
  --method subgradient --theta 0 --max-steps 2e4 --checkpoint-every 0.1)

# Compares a run's folder with that of the same job on this machine alone.
equals_local_run() {
  "$SVMCERT" "${@:2}" --out local >local.log 2>&1
  diff --recursive --exclude svmcert-state local "$1" || fail "$1 differs from a local run"
}
