# A whole crowd on one machine: `docker compose up` in this folder. See docs/guides/deploying/compose.md.
name: wocbots

x-container: &container
  image: ${WOCBOTS_IMAGE:-wocbots}
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *container
  restart: unless-stopped
  stop_grace_period: 30s # the aggregator alone gives ten seconds to the calls under way
  depends_on:
    prepare: { condition: service_completed_successfully }
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-build: &build
  context: ..
  dockerfile: deploy/Dockerfile

services:
  # Runs first and ends. It alone holds the authority, and it has no network. Run it again to renew every certificate.
  prepare:
    <<: *container
    build:
      <<: *build
      args: [BASE]
    entrypoint: [python, /opt/scripts/prepare.py]
    user: root
    cap_add: [CHOWN, DAC_OVERRIDE]
    network_mode: none
    healthcheck: { disable: true }
    volumes:
      - authority:/authority
      - aggregator-certs:/bundles/service/aggregator
      - arena-certs:/bundles/service/arena
      - trainer-certs:/bundles/service/trainer
      - gpu-trainer-certs:/bundles/service/trainer.gpu
      - game-certs:/bundles/service/game
      - bot-certs:/bundles/service/bot
      - operator-certs:/bundles/operator/operator
      - bureau-certs:/bundles/party/bureau
      - bank-certs:/bundles/party/bank
      - shop-certs:/bundles/party/shop
      - bureau-example:/examples/bureau
      - bank-example:/examples/bank
      - shop-example:/examples/shop
      - labels-example:/examples/labels

  arena:
    <<: *service
    command: serve arena --listen=0.0.0.0:50051
    volumes: [arena-certs:/certs:ro]

  # The HTTP API is plain HTTP, so it stays on loopback whatever WOCBOTS_ADDRESS is. Its callers need tokens.
  aggregator:
    <<: *service
    command: serve aggregator --listen=0.0.0.0:50051 --arena=arena:50051 --http=0.0.0.0:8080 --behind-proxy
    environment:
      WOCBOTS_AGGREGATOR_CROWD: /state/main.crowd
      WOCBOTS_AGGREGATOR_IN_HOUSE: ${WOCBOTS_IN_HOUSE:-}
    volumes: [aggregator-certs:/certs:ro, aggregator-state:/state]
    ports: ["${WOCBOTS_ADDRESS:-127.0.0.1}:50051:50051", "127.0.0.1:${WOCBOTS_HTTP_PORT:-8080}:8080"]

  # A party only dials out, and is healthy while it is joined. compose.paper.yaml gives it a port, for paper rules.
  # An in-house party's encoded rows go to the trainer that it names. Any other party trains in its own container.
  bureau:
    <<: *service
    command: >
      serve agent --data=/data/bureau.csv --id=customer
      --state=/state --join=aggregator:50051 --trainer=${WOCBOTS_TRAINER-trainer:50051}
    volumes: [bureau-example:/data:ro, bureau-certs:/certs:ro, bureau-state:/state]

  bank:
    <<: *service
    command: >
      serve agent --data=/data/bank.csv --id=customer
      --state=/state --join=aggregator:50051 --trainer=${WOCBOTS_TRAINER-trainer:50051}
    volumes: [bank-example:/data:ro, bank-certs:/certs:ro, bank-state:/state]

  shop:
    <<: *service
    command: >
      serve agent --data=/data/shop.csv --id=customer
      --state=/state --join=aggregator:50051 --trainer=${WOCBOTS_TRAINER-trainer:50051}
    volumes: [shop-example:/data:ro, shop-certs:/certs:ro, shop-state:/state]

  # Holds the labels, and trains the parties the first time. It is healthy once the crowd can answer.
  operator:
    <<: *service
    entrypoint: [python, /opt/scripts/stand_by.py]
    command: bureau,bank,shop grpc://aggregator:50051 /data/labels.csv --id=customer --target=default
    volumes: [labels-example:/data:ro, operator-certs:/certs:ro]
    depends_on:
      trainer: { condition: service_healthy }
      gpu-trainer: { condition: service_healthy, required: false }
    healthcheck:
      test: [CMD, test, -e, /tmp/ready]
      interval: 2s
      start_period: 1h

  trainer:
    <<: *service
    command: serve trainer --listen=0.0.0.0:50051
    volumes: [trainer-certs:/certs:ro]
    ports: ["${WOCBOTS_ADDRESS:-127.0.0.1}:50053:50051"]

  gpu-trainer:
    <<: *service
    profiles: [gpu]
    image: ${WOCBOTS_CUDA_IMAGE:-wocbots:cuda}
    build:
      <<: *build
      args: [BASE, "TORCH=${TORCH:-cu130}"]
    command: serve trainer --listen=0.0.0.0:50051 --device=cuda
    volumes: [gpu-trainer-certs:/certs:ro]
    ports: ["${WOCBOTS_ADDRESS:-127.0.0.1}:50054:50051"]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  # The pages are plain HTTP, so they stay on loopback whatever WOCBOTS_ADDRESS is. compose.https.yaml opens them.
  game:
    <<: *service
    command: serve game --listen=0.0.0.0:50051 --store=/state/study.db --web=0.0.0.0:8000 --behind-proxy
    volumes: [game-certs:/certs:ro, game-state:/state]
    ports: ["127.0.0.1:8000:8000"]

  bot:
    <<: *service
    command: serve bot --listen=0.0.0.0:50051 --game=game:50051
    volumes: [bot-certs:/certs:ro]

  # For `docker compose run`, to back up and restore all that can't be made again.
  archive:
    <<: *container
    profiles: [archive]
    entrypoint: [sh, -c, 'umask 077 && exec tar --directory=/volumes --numeric-owner "$$@"', tar]
    tmpfs: [/volumes]
    user: root
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
    network_mode: none
    healthcheck: { disable: true }
    logging: { driver: none }
    volumes:
      - authority:/volumes/authority
      - aggregator-state:/volumes/aggregator
      - game-state:/volumes/game
      - bureau-state:/volumes/bureau
      - bank-state:/volumes/bank
      - shop-state:/volumes/shop

volumes:
  authority:
  aggregator-certs:
  arena-certs:
  trainer-certs:
  gpu-trainer-certs:
  game-certs:
  bot-certs:
  operator-certs:
  bureau-certs:
  bank-certs:
  shop-certs:
  aggregator-state:
  game-state:
  bureau-state:
  bank-state:
  shop-state:
  bureau-example:
  bank-example:
  shop-example:
  labels-example:
