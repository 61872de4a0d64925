# The demo on RabbitMQ and PostgreSQL, with two of each worker. See docs/cluster.md.
#   export RABBITMQ_PASSWORD=… POSTGRES_PASSWORD=…
#   docker compose -p motewatch-cluster -f docker-compose.cluster.yml up

x-service: &service
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  volumes: ["kernels:/data"] # only compiled code, which the containers share
  environment: &environment
    MOTEWATCH_BROKER: amqp://motewatch@rabbitmq?password_env=RABBITMQ_PASSWORD
    MOTEWATCH_STORE: postgresql://motewatch@postgres/motewatch
    MOTEWATCH_SITES: '{"demo": {"links": {"sinks": ["sink"]}}}'
    RABBITMQ_PASSWORD: &rabbitmq-password ${RABBITMQ_PASSWORD:?choose a password for RabbitMQ}
    PGPASSWORD: &postgres-password ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
  depends_on:
    rabbitmq: &healthy
      condition: service_healthy
    postgres: *healthy

x-worker: &worker
  <<: *service
  deploy:
    replicas: 2

x-check: &check
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 90s

services:
  rabbitmq:
    image: rabbitmq:4.2
    hostname: rabbitmq # its data is filed under this name
    restart: unless-stopped
    environment:
      RABBITMQ_DEFAULT_USER: motewatch
      RABBITMQ_DEFAULT_PASS: *rabbitmq-password
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./config/motewatch_config/rabbitmq.conf:/etc/rabbitmq/conf.d/20-motewatch.conf:ro
      - ./config/motewatch_config/rabbitmq-plugins:/etc/rabbitmq/enabled_plugins:ro
      - queues:/var/lib/rabbitmq
    healthcheck:
      <<: *check
      # Not rabbitmq-diagnostics: run as root during the first start, it would own Erlang's cookie.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672 && : </dev/tcp/127.0.0.1/1883"]

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: motewatch
      POSTGRES_PASSWORD: *postgres-password
    volumes: ["store:/var/lib/postgresql"]
    healthcheck:
      <<: *check
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, motewatch]

  router:
    <<: *worker
    command: [worker, router]
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, router]

  links:
    <<: *worker
    command: [worker, links]
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, links]

  outliers:
    <<: *worker
    command: [worker, outliers]
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, outliers]

  positions:
    <<: *worker
    command: [worker, positions]
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, positions]

  fusion:
    <<: *worker
    command: [worker, fusion]
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, fusion]

  alerts:
    <<: *worker
    command: [worker, alerts]
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, alerts]

  gateway:
    <<: *service
    command: [gateway]
    environment:
      <<: *environment
      MOTEWATCH_HOST: 0.0.0.0
      # Before you publish the port beyond loopback, replace this with MOTEWATCH_TOKEN.
      MOTEWATCH_PORT_MAPPED: "true"
      MOTEWATCH_ALLOWED_HOSTS: '["gateway"]'
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, gateway]

  simulator:
    <<: *service
    command: [simulate, office, --site, demo]
    # Nothing is kept for a router or a job that has never run.
    depends_on:
      router: *healthy
      links: *healthy
      outliers: *healthy
      positions: *healthy
      fusion: *healthy
      alerts: *healthy
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, simulator]

volumes:
  queues:
  store:
  kernels:
