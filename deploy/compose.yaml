# The whole system on one Docker engine. docs/operate/operations.md has the details.
#
#   ./make-env && docker compose build && docker compose up --detach --scale evaluator-worker=3

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-triyoke: &triyoke
  <<: *hardened
  image: ${TRIYOKE_IMAGE:-triyoke}
  env_file: .env
  environment:
    TRIYOKE_REDIS_URL: redis://:${REDIS_PASSWORD:?run ./make-env}@redis:6379
    TRIYOKE_AMQP_URL: amqp://triyoke:${RABBITMQ_PASSWORD:?run ./make-env}@rabbitmq:5672
    TRIYOKE_WORKER__GRACE: 2m
    # Each worker keeps set-ups in its /tmp, which is memory.
    TRIYOKE_AGENT__SETUP_CACHE: ${TRIYOKE_AGENT__SETUP_CACHE:-512MiB}
  depends_on:
    redis: {condition: service_healthy}
    rabbitmq: {condition: service_healthy}

# Sandboxes are containers beside these. The engine's socket is as good as root on its host, and no sandbox gets it.
x-starts-sandboxes: &starts-sandboxes
  <<: *triyoke
  group_add: ["${DOCKER_GID:?run ./make-env}"]
  volumes:
    - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
  tmpfs: [/tmp]

x-worker: &worker
  <<: *starts-sandboxes
  # The handover, and time to remove sandboxes after it.
  stop_grace_period: 2m30s

services:
  planner-worker:
    <<: *worker
    command: [planner-worker]

  generator-worker:
    <<: *worker
    command: [generator-worker]

  evaluator-worker:
    <<: *worker
    command: [evaluator-worker]

  # It starts the sandboxes of previews.
  server:
    <<: *starts-sandboxes
    build: {context: .., dockerfile: deploy/Dockerfile}
    ports: ["${TRIYOKE_PUBLISH:-127.0.0.1:8080}:8080"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/8080"]
      interval: 5s

  redis:
    <<: *hardened
    image: ${REDIS_IMAGE:-redis:7.4}
    user: "999:999"
    entrypoint: [triyoke-redis, serve]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run ./make-env}
      REDIS_MAX_MEMORY: ${REDIS_MAX_MEMORY:-2gb}
    volumes:
      - redis:/data
      - ../helm/triyoke/files/triyoke-redis.sh:/usr/local/sbin/triyoke-redis:ro
    stop_grace_period: 1m
    healthcheck:
      test: [CMD-SHELL, 'test "$$(redis-cli ping)" = PONG']
      interval: 3s
      start_period: 5m

  rabbitmq:
    <<: *hardened
    image: ${RABBITMQ_IMAGE:-rabbitmq:4.1}
    user: "999:999"
    environment:
      RABBITMQ_DEFAULT_USER: triyoke
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?run ./make-env}
      # Its data is filed under this name, which must not change with the container.
      RABBITMQ_NODENAME: rabbit@localhost
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    tmpfs: [/tmp]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/5672"]
      interval: 5s
      start_period: 5m

volumes:
  redis:
  rabbitmq:
