# A crowd across the machines of a Docker Swarm. See docs/guides/deploying/swarm.md.
#
#   docker stack deploy --compose-file stack.yaml wocbots
version: "3.8"

# Swarm replaces an unhealthy container. After Docker's usual three missed checks, a busy machine would lose a training.
x-service: &service
  image: ${WOCBOTS_IMAGE:-wocbots}
  healthcheck: { retries: 12 }
  read_only: true
  cap_drop: [ALL]
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

# A party only dials out, and is healthy while it is joined. stack.paper.yaml gives it a port, for paper rules.
# It is given ten minutes to find its aggregator again.
x-party: &party
  <<: *service
  healthcheck: { retries: 60 }

x-scratch: &scratch { type: tmpfs, target: /tmp }

x-private: &private { uid: "10001", gid: "10001", mode: 0400 }

# Names lead straight to containers. Swarm's balancer would add a hop, and drop connections that are idle.
x-deploy: &deploy
  endpoint_mode: dnsrr
  restart_policy: { condition: any, delay: 2s }

services:
  aggregator:
    <<: *service
    command: serve aggregator --listen=0.0.0.0:50051 --crowd=/state/main.crowd --arena=arena:50051
    environment: { WOCBOTS_AGGREGATOR_IN_HOUSE: "${WOCBOTS_IN_HOUSE:-}" }
    volumes: ["aggregator-state:/state", *scratch]
    ports: [{ mode: host, target: 50051, published: "${WOCBOTS_PORT:-50051}" }]
    secrets:
      - { <<: *private, source: authority, target: /certs/ca.pem }
      - { <<: *private, source: aggregator-cert, target: /certs/cert.pem }
      - { <<: *private, source: aggregator-key, target: /certs/key.pem }
    deploy:
      <<: *deploy
      placement: { constraints: [node.labels.wocbots.aggregator == true] }

  arena:
    <<: *service
    command: serve arena --listen=0.0.0.0:50051
    volumes: [*scratch]
    secrets:
      - { <<: *private, source: authority, target: /certs/ca.pem }
      - { <<: *private, source: arena-cert, target: /certs/cert.pem }
      - { <<: *private, source: arena-key, target: /certs/key.pem }
    deploy:
      <<: *deploy
      placement: { constraints: [node.labels.wocbots.aggregator == true] }

  bureau:
    <<: *party
    command: >
      serve agent --data=/data/bureau.csv --id=customer
      --state=/state --join=aggregator:50051 --trainer=${WOCBOTS_TRAINER:-}
    volumes: ["${WOCBOTS_FILES:-/srv/wocbots}/bureau:/data:ro", "bureau-state:/state", *scratch]
    secrets:
      - { <<: *private, source: authority, target: /certs/ca.pem }
      - { <<: *private, source: bureau-cert, target: /certs/cert.pem }
      - { <<: *private, source: bureau-key, target: /certs/key.pem }
    deploy:
      <<: *deploy
      placement: { constraints: [node.labels.wocbots.party.bureau == true] }

  bank:
    <<: *party
    command: >
      serve agent --data=/data/bank.csv --id=customer
      --state=/state --join=aggregator:50051 --trainer=${WOCBOTS_TRAINER:-}
    volumes: ["${WOCBOTS_FILES:-/srv/wocbots}/bank:/data:ro", "bank-state:/state", *scratch]
    secrets:
      - { <<: *private, source: authority, target: /certs/ca.pem }
      - { <<: *private, source: bank-cert, target: /certs/cert.pem }
      - { <<: *private, source: bank-key, target: /certs/key.pem }
    deploy:
      <<: *deploy
      placement: { constraints: [node.labels.wocbots.party.bank == true] }

  shop:
    <<: *party
    command: >
      serve agent --data=/data/shop.csv --id=customer
      --state=/state --join=aggregator:50051 --trainer=${WOCBOTS_TRAINER:-}
    volumes: ["${WOCBOTS_FILES:-/srv/wocbots}/shop:/data:ro", "shop-state:/state", *scratch]
    secrets:
      - { <<: *private, source: authority, target: /certs/ca.pem }
      - { <<: *private, source: shop-cert, target: /certs/cert.pem }
      - { <<: *private, source: shop-key, target: /certs/key.pem }
    deploy:
      <<: *deploy
      placement: { constraints: [node.labels.wocbots.party.shop == true] }

  # One on each GPU node. Parties use them only if WOCBOTS_TRAINER is trainer:50051.
  trainer:
    <<: *service
    image: ${WOCBOTS_CUDA_IMAGE:-wocbots:cuda}
    command: serve trainer --listen=0.0.0.0:50051 --device=cuda
    environment: { NVIDIA_DRIVER_CAPABILITIES: "compute,utility" }
    volumes: [*scratch]
    secrets:
      - { <<: *private, source: authority, target: /certs/ca.pem }
      - { <<: *private, source: trainer-cert, target: /certs/cert.pem }
      - { <<: *private, source: trainer-key, target: /certs/key.pem }
    deploy:
      <<: *deploy
      mode: global
      placement: { constraints: [node.labels.wocbots.gpu == true] }
      resources:
        reservations:
          generic_resources: [{ discrete_resource_spec: { kind: NVIDIA-GPU, value: 1 } }]

volumes:
  aggregator-state:
  bureau-state:
  bank-state:
  shop-state:

# A secret can't be changed, so renewed certificates go in under the next WOCBOTS_ISSUE.
secrets:
  authority:
    name: wocbots-authority-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/aggregator/ca.pem
  aggregator-cert:
    name: wocbots-aggregator-cert-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/aggregator/cert.pem
  aggregator-key:
    name: wocbots-aggregator-key-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/aggregator/key.pem
  arena-cert:
    name: wocbots-arena-cert-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/arena/cert.pem
  arena-key:
    name: wocbots-arena-key-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/arena/key.pem
  trainer-cert:
    name: wocbots-trainer-cert-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/trainer/cert.pem
  trainer-key:
    name: wocbots-trainer-key-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/trainer/key.pem
  bureau-cert:
    name: wocbots-bureau-cert-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/bureau/cert.pem
  bureau-key:
    name: wocbots-bureau-key-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/bureau/key.pem
  bank-cert:
    name: wocbots-bank-cert-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/bank/cert.pem
  bank-key:
    name: wocbots-bank-key-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/bank/key.pem
  shop-cert:
    name: wocbots-shop-cert-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/shop/cert.pem
  shop-key:
    name: wocbots-shop-key-${WOCBOTS_ISSUE:-1}
    file: ${WOCBOTS_AUTHORITY:-certs}/shop/key.pem
