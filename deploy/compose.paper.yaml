# A port for each party, since under paper rules agents meet directly. They see every id, so all are in-house. See docs/guides/deploying/compose.md.
#
#   docker compose --file compose.yaml --file compose.paper.yaml up --wait
#
# Parties dial each other by name. Once WOCBOTS_ADDRESS is set they dial that, so that other machines can too.
services:
  aggregator:
    environment:
      WOCBOTS_AGGREGATOR_IN_HOUSE: bureau bank shop ${WOCBOTS_IN_HOUSE:-}

  bureau:
    hostname: bureau
    environment:
      WOCBOTS_AGENT_LISTEN: 0.0.0.0:50051
      WOCBOTS_AGENT_ADVERTISE: ${WOCBOTS_ADDRESS:+${WOCBOTS_ADDRESS}:50061}
    ports: ["${WOCBOTS_ADDRESS:-127.0.0.1}:50061:50051"]

  bank:
    hostname: bank
    environment:
      WOCBOTS_AGENT_LISTEN: 0.0.0.0:50051
      WOCBOTS_AGENT_ADVERTISE: ${WOCBOTS_ADDRESS:+${WOCBOTS_ADDRESS}:50062}
    ports: ["${WOCBOTS_ADDRESS:-127.0.0.1}:50062:50051"]

  shop:
    hostname: shop
    environment:
      WOCBOTS_AGENT_LISTEN: 0.0.0.0:50051
      WOCBOTS_AGENT_ADVERTISE: ${WOCBOTS_ADDRESS:+${WOCBOTS_ADDRESS}:50063}
    ports: ["${WOCBOTS_ADDRESS:-127.0.0.1}:50063:50051"]
