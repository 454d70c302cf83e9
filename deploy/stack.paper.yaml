# A port for each party, on the stack's own network, since under paper rules agents meet directly. See docs/guides/deploying/swarm.md.
#
#   docker stack deploy --compose-file stack.yaml --compose-file stack.paper.yaml wocbots
version: "3.8"

services:
  aggregator:
    environment: { WOCBOTS_AGGREGATOR_IN_HOUSE: "bureau bank shop" }
  bureau:
    environment: { WOCBOTS_AGENT_LISTEN: "0.0.0.0:50051", WOCBOTS_AGENT_ADVERTISE: "bureau:50051" }
  bank:
    environment: { WOCBOTS_AGENT_LISTEN: "0.0.0.0:50051", WOCBOTS_AGENT_ADVERTISE: "bank:50051" }
  shop:
    environment: { WOCBOTS_AGENT_LISTEN: "0.0.0.0:50051", WOCBOTS_AGENT_ADVERTISE: "shop:50051" }
