# Slotboard scaled out on one machine. docs/install.md says how to write the `.env` beside this
# file. Add clusters on the Clusters page.
name: slotboard

x-slotboard: &slotboard
  image: slotboard:0.1.0
  pull_policy: never
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  env_file: [.env]
  environment:
    SLOTBOARD_DATABASE_URL: postgresql://slotboard:${POSTGRES_PASSWORD:?write .env first}@postgres/slotboard
    SLOTBOARD_REDIS_URL: redis://redis/0
    SLOTBOARD_SECRET_KEY: ${SLOTBOARD_SECRET_KEY:?write .env first}
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  migrate:
    <<: *slotboard
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
  web:
    <<: *slotboard
    command: [web, "--bind=:8000"]
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *slotboard
    command: [worker]
    deploy: {replicas: 2}
  beat:
    <<: *slotboard
    command: [beat]
  hooks:  # the quota webhook and the scheduler extender
    <<: *slotboard
    profiles: [hooks]
    command: [hooks, "--hooks-bind=:8443", --hooks-cert=/run/hooks/tls.crt, --hooks-key=/run/hooks/tls.key]
    volumes: ["/etc/slotboard/hooks:/run/hooks:ro"]
    ports: ["8443:8443"]

  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: slotboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?write .env first}
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=slotboard]
      interval: 3s
      retries: 40
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, ""]  # It holds nothing that cannot be lost.
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 3s
      retries: 40

volumes:
  database:
