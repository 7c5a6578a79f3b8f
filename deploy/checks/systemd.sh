#!/usr/bin/env bash
# The units run an audit, alone and on their cluster, under a real systemd in a container.
# ROOTFS names a Debian folder with systemd and dbus. Without it debootstrap makes one, as root.
# shellcheck source-path=SCRIPTDIR
ROOTFS=${ROOTFS:+$(realpath "$ROOTFS")}
source "$(dirname "$0")/lib.sh"

name=svmcert-check-$RANDOM$RANDOM
clean_up() {
  docker rm --force "$name"
  docker rmi "$name"
} >/dev/null 2>&1

[[ $ROOTFS ]] || debootstrap --variant minbase --include systemd,dbus bookworm rootfs >debootstrap.log
mkdir -p extra/check
cp -r "$deploy" "$root/examples" extra/check
install --strip "$SVMCERT" extra/check/svmcert
tar --create --directory "${ROOTFS:-rootfs}" . --directory "$work/extra" check | docker import - "$name" >/dev/null
# systemd needs the capabilities for its sandboxes, and must write to the container's own cgroup.
docker run --detach --name "$name" --network none --cap-add SYS_ADMIN --cap-add SYS_PTRACE --cgroupns private \
  --tmpfs /run --security-opt apparmor=unconfined --env container=docker "$name" \
  sh -ec 'umount -R /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup
    mount --make-rshared /run; exec /lib/systemd/systemd' >/dev/null
inside() { docker exec --interactive --workdir /check "$name" "$@"; }
eventually inside systemctl is-active multi-user.target

inside bash -eu >units.log 2>&1 <<'END'
trap 'journalctl --unit "svmcert-*" --lines 12' ERR
install svmcert /usr/local/bin/
cp -r deploy/systemd/svmcert-* /etc/systemd/system/
install -D -m 644 deploy/systemd/sysusers.conf /etc/sysusers.d/svmcert.conf
systemd-sysusers
systemctl daemon-reload

cp -r examples /srv/svmcert
systemctl enable --now svmcert-audit.timer
if systemctl start svmcert-audit; then exit 1; fi
systemctl start svmcert-audit-accept
systemctl start svmcert-audit
useradd --groups svmcert-audit reader
runuser --user reader -- cat /var/lib/svmcert-audit/latest/{junit.xml,summary.md,*/report.html} >/dev/null

systemctl enable --now svmcert-coordinator
timeout 60 sh -c 'until [ -e /var/lib/svmcert/client.access ]; do sleep 1; done'
install -D -m 600 -t /etc/svmcert /var/lib/svmcert/{worker,client}.access
systemctl enable --now svmcert-worker
install -D -m 644 -t /etc/systemd/system/svmcert-audit.service.d deploy/systemd/drop-ins/cluster.conf
systemctl daemon-reload
systemctl kill --signal KILL svmcert-coordinator svmcert-worker
sleep 1
timeout 60 sh -c 'until systemctl is-active svmcert-coordinator; do sleep 1; done'
rm -r /var/lib/svmcert-audit/svmcert-audit/cache
timeout 180 systemctl start svmcert-audit
svmcert jobs list --cluster /etc/svmcert/client.access | grep finished
grep 'Seccomp_filters:.*[2-9]' "/proc/$(systemctl show --value --property MainPID svmcert-worker)/status"
END
inside systemd-analyze security | grep svmcert
