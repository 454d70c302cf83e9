# Two aggregators, which keep the crowd in PostgreSQL. See docs/guides/deploying/compose.md.
#
#   docker compose --file compose.yaml --file compose.postgresql.yaml up --wait
#
# The name `aggregator` has both addresses, so each party joins both.
services:
  aggregator:
    deploy: { replicas: 2 }
    environment:
      WOCBOTS_AGGREGATOR_CROWD: postgresql://postgres@/postgres
      PGHOST: /run/postgresql
    volumes: [database-socket:/run/postgresql:ro]
    ports: !override
      - ${WOCBOTS_ADDRESS:-127.0.0.1}:50051-50052:50051
      - 127.0.0.1:${WOCBOTS_HTTP_PORT:-8080-8081}:8080
    depends_on:
      database: { condition: service_healthy }

  # It has no network and no password. Only the aggregators can reach its socket.
  database:
    image: ${WOCBOTS_POSTGRES_IMAGE:-postgres:17}
    user: postgres
    entrypoint: [sh, -c]
    command:
      - test -e "$$PGDATA/PG_VERSION" || initdb --auth=trust --encoding=UTF8 && exec postgres -c listen_addresses=
    network_mode: none
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_signal: SIGINT # PostgreSQL's fast shutdown, which doesn't wait for clients to leave
    volumes: [database:/var/lib/postgresql/data, database-socket:/run/postgresql]
    healthcheck:
      test: [CMD, pg_isready]
      interval: 2s
      start_period: 5m

  archive:
    volumes: [database:/volumes/database]

volumes:
  database:
  database-socket:
