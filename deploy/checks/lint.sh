#!/usr/bin/env bash
# The scripts pass shellcheck, the workflow actionlint, and the units systemd-analyze.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

shellcheck --external-sources "$deploy"/{*.sh,*/*.sh,slurm/*.sbatch,image/svmcert-*}
actionlint "$deploy/ci/github.yml"

# It wants the program to exist, and only warns of a mistyped key.
verify_units() {
  find units -type f -exec sed -i "s|/usr/local/bin/svmcert|/bin/true|" {} +
  SYSTEMD_UNIT_PATH=$work/units: systemd-analyze verify units/*.{service,timer} >systemd.log 2>&1
  ! grep svmcert systemd.log || fail "systemd-analyze has warnings"
}
cp -r "$deploy/systemd" units
verify_units
install -D -t units/svmcert-audit.service.d units/drop-ins/cluster.conf -m 644
install -D -t units/svmcert-worker.service.d units/drop-ins/gpu.conf -m 644
verify_units
