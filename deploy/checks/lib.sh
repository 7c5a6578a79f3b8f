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

# Call `isolate` first, since this takes the usual ports.
start_api_server() {
  export HOME=$work KUBECONFIG=$work/kubeconfig
  openssl genrsa -out accounts.key 2048
  echo check,check,1,system:masters >tokens.csv
  etcd --data-dir etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
    2>etcd.log &
  kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs --token-auth-file tokens.csv \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
    --kubelet-preferred-address-types InternalIP \
    --service-cluster-ip-range 10.0.0.0/24 --service-account-issuer https://127.0.0.1:6443 \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key 2>apiserver.log &
  {
    kubectl config set-cluster check --server https://127.0.0.1:6443 --certificate-authority certs/apiserver.crt
    kubectl config set-credentials check --token check
    kubectl config set-context check --cluster check --user check --namespace svmcert
    kubectl config use-context check
  } >/dev/null
  eventually kubectl get --raw /readyz
}

# Makes an image, under the given name, of this machine's own programs and the libraries of ./svmcert.
import_base_image() {
  local programs=(/bin/{bash,cat,ls,sed,sh,sleep,tar} /usr/bin/install)
  { printf '%s\n' "${programs[@]}" && ldd "${programs[@]}" svmcert | grep -o '\s/\S*' | tr -d ' \t'; } | sort -u |
    tar --create --dereference --hard-dereference --files-from - 2>/dev/null | docker import "${@:2}" - "$1"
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
