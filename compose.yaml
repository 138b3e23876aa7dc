# Put web.env and worker.env from the set-up page's export beside this file. See docs/deploy.md.
name: pipeline-worker

x-bot: &bot
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: ["/tmp:exec"]
  cap_drop: [ALL]
  networks: [default, store]
  depends_on:
    redis: {condition: service_healthy}
  environment:
    PIPELINE_WORKER_REDIS_URL: redis://:${REDIS_PASSWORD:-}@redis:6379/0
    PIPELINE_WORKER_WORKER__FINISH_SECONDS: "110"
  healthcheck:
    test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:8000/readyz"]
    start_period: 1m

services:
  web:
    <<: *bot
    command: [web, --host, 0.0.0.0, --port, "8000"]
    env_file: [{path: web.env, required: false}]
    ports: ["127.0.0.1:8000:8000"]  # for your TLS proxy
    security_opt: ["no-new-privileges=true"]

  worker:
    <<: *bot
    command: [worker, --probe-port, "8000"]
    env_file: [{path: worker.env, required: false}]
    volumes: ["cache:/var/lib/pipeline-worker"]
    mem_limit: 8g
    stop_grace_period: 120s  # ten more than it has to finish a step
    # All but the first are for bubblewrap. Without them the bot runs none of your code.
    security_opt: ["no-new-privileges=true", seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]

  redis:
    image: redis:8.2-alpine
    restart: unless-stopped
    command: [
      redis-server, --requirepass, "${REDIS_PASSWORD:-}", --protected-mode, "no",
      --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction,
    ]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-}
    networks: [store]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 1m

networks:
  store: {internal: true}

volumes:
  cache:
  redis:
