# A study that the public can reach. See docs/guides/deploying/compose.md.
#
#   WOCBOTS_STUDY=/srv/study docker compose --file compose.yaml --file compose.https.yaml up --wait game bot
services:
  game:
    command: >
      serve game --listen=0.0.0.0:50051 --store=/state/study.db --settings=/study/study.toml
      --web=0.0.0.0:8000 --https-cert=/study/fullchain.pem --https-key=/study/privkey.pem
    volumes:
      - type: bind
        source: ${WOCBOTS_STUDY:?name the folder that holds study.toml, fullchain.pem and privkey.pem}
        target: /study
        read_only: true
    ports: !override ["${WOCBOTS_HTTPS_PORT:-443}:8000"]
