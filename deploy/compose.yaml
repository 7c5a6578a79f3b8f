# A coordinator and its workers on one machine. docs/deployment.md has the steps.
name: svmcert

x-container: &container
  image: ${SVMCERT_IMAGE:-svmcert}
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging: { driver: local }

services:
  coordinator:
    <<: *container
    build:
      context: ..
      dockerfile: deploy/image/Dockerfile
      target: ${SVMCERT_BUILD:-source}
      args: [BUILD_IMAGE, RUNTIME_IMAGE]
    command:
      - coordinator
      - --state=/state
      - --listen=0.0.0.0:7070
      - --advertise=coordinator:7070
      - --lease=${SVMCERT_LEASE:-30}
    ports: ["${SVMCERT_PUBLISH:-127.0.0.1:7070}:7070"]
    networks: [default, workers]
    volumes: [state:/state]
    healthcheck: { test: [CMD, svmcert-health], interval: 10s, timeout: 15s, start_period: 10m }
    restart: unless-stopped

  # Gives the workers their access file, and nothing else of the state. Run it again after a rotation.
  share:
    <<: *container
    entrypoint: [install, --mode=600, /state/worker.access, /access/]
    network_mode: none
    volumes: [state:/state:ro, worker-access:/access]
    depends_on: { coordinator: { condition: service_healthy } }

  worker:
    <<: *container
    command: [worker, --cluster=/access/worker.access, "--threads=${SVMCERT_THREADS:-2}"]
    networks: [workers]
    volumes: [worker-access:/access:ro]
    depends_on: { share: { condition: service_completed_successfully } }
    # A stopping worker takes up to 20 seconds to hand over its checkpoints.
    stop_grace_period: 30s
    restart: unless-stopped

networks:
  workers: { internal: true }

volumes:
  state:
  worker-access:
