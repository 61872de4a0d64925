# The demo on Mosquitto, a container per service. For a real network, see docs/operations.md.

x-service: &service
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  volumes: ["data:/data"]
  environment: &environment
    MOTEWATCH_BROKER: mqtt://mosquitto:1883
    MOTEWATCH_ALERTS__WEBHOOK: ${MOTEWATCH_ALERTS__WEBHOOK:-}
    MOTEWATCH_SITES: '{"demo": {"links": {"sinks": ["sink"]}, "alerts": {"notice": 30}}}'
  depends_on:
    mosquitto: &healthy
      condition: service_healthy

x-check: &check
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 60s

services:
  mosquitto:
    image: eclipse-mosquitto:2.0
    restart: unless-stopped
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./config/motewatch_config/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - broker:/mosquitto/data
    healthcheck:
      <<: *check
      interval: 3s
      test: [CMD, mosquitto_pub, -p, "1883", -q, "1", -t, health, -n]

  links:
    <<: *service
    command: [worker, links]
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, links]

  outliers:
    <<: *service
    command: [worker, outliers]
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, outliers]

  positions:
    <<: *service
    command: [worker, positions]
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, positions]

  fusion:
    <<: *service
    command: [worker, fusion]
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, fusion]

  alerts:
    <<: *service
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
    # A broker keeps nothing for a worker that has never subscribed.
    depends_on:
      links: *healthy
      outliers: *healthy
      positions: *healthy
      fusion: *healthy
      alerts: *healthy
    healthcheck:
      <<: *check
      test: [CMD, motewatch, status, simulator]

volumes:
  broker:
  data:
