#!/usr/bin/env bash
# The Compose cluster finishes a job through killed containers, a network cut and a new token.
# RUNTIME_IMAGE names the base image. Without it, one is made of this machine's own programs.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"

project=svmcert-check-$RANDOM$RANDOM
export SVMCERT_IMAGE=$project SVMCERT_BUILD=prebuilt SVMCERT_PUBLISH=127.0.0.1:0
export SVMCERT_LEASE=5 SVMCERT_THREADS=1
compose() { docker compose -p "$project" -f "$work/deploy/compose.yaml" -f "$work/slow.yaml" "$@"; }
clean_up() {
  compose down --volumes --timeout 0
  docker rmi "$project" "$project-base"
} >/dev/null 2>&1

# The layout of a release archive. The workers are slowed, so that the job outlasts the faults.
cp -r "$deploy" "$root"/{.dockerignore,LICENSE} .
install --strip "$SVMCERT" svmcert
echo 'services: { worker: { cpus: 0.05 } }' >slow.yaml
if [[ ! ${RUNTIME_IMAGE-} ]]; then
  export RUNTIME_IMAGE=$project-base
  import_base_image "$RUNTIME_IMAGE"
fi
compose up --detach --scale worker=3 >compose.log 2>&1
mapfile -t workers < <(compose ps --quiet worker)

prints 65532:65532 docker inspect --format '{{.Config.User}}' "${workers[0]}" || fail "a worker is root"
prints /access/worker.access docker exec "${workers[0]}" bash -c 'shopt -s nullglob; echo /access/* /state/*' ||
  fail "a worker sees more than its access file"

write_access() {
  compose exec -T coordinator svmcert-access client "$(compose port coordinator 7070)" >client.access
}
job() { "$SVMCERT" jobs "$@" --cluster client.access; }
write_access
"$SVMCERT" "${slow_job[@]}" --cluster client.access --out remote >client.log 2>&1 &
client=$!
eventually counts 1 ' running .* [1-9][0-9.]*%' job list

echo "Killing one worker, and cutting another off"
docker kill "${workers[0]}" >/dev/null
docker network disconnect "${project}_workers" "${workers[1]}"
eventually counts 2 "a lease ran out" compose logs coordinator

echo "Stopping the third, so that only the one that was cut off can finish the job"
docker stop "${workers[2]}" >/dev/null
prints 0 docker wait "${workers[2]}" || fail "a stopped worker did not exit 0"

echo "Killing the coordinator, and rotating the workers' token"
compose exec -T coordinator svmcert rotate --state /state worker
compose kill coordinator >>compose.log 2>&1
compose run --rm -T share >>compose.log 2>&1
write_access
job list | grep running || fail "the job ended before the faults did"

docker network connect "${project}_workers" "${workers[1]}"
docker update --cpus 1 "${workers[1]}" >/dev/null
eventually counts 1 finished job list
wait "$client"
equals_local_run remote "${slow_job[@]}"
