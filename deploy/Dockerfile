# The image for every service, and a small one for a party's node. Build them from the repository's root:
#
#   docker build --file deploy/Dockerfile --tag wocbots .
#   docker build --file deploy/Dockerfile --tag wocbots-party --build-arg PROJECT=deploy/party .
#   docker build --file deploy/Dockerfile --tag wocbots:cuda --build-arg TORCH=cu130 .
#
# The cu130 build needs NVIDIA driver 580 or later on the host.
# If deploy/wheels holds any wheels, everything is installed from there and nothing is downloaded.

ARG BASE=python:3.11-slim

FROM ${BASE} AS requirements
WORKDIR /opt/source
COPY deploy/wheels /opt/wheels
COPY pyproject.toml constraints.txt ./
COPY deploy/party deploy/party
RUN if ls /opt/wheels/*.whl >/dev/null 2>&1; then echo --no-index --find-links=/opt/wheels; fi >/opt/offline && \
    pip install --quiet --no-cache-dir --root-user-action=ignore $(cat /opt/offline) --constraint constraints.txt uv hatchling && \
    python -m venv --without-pip /opt/wocbots

# PROJECT is the folder of the pyproject.toml to install.
# uv knows where each build of torch is published, where pip would take the CUDA one.
ARG PROJECT=.
ARG TORCH=cpu
RUN offline=$(cat /opt/offline) && \
    uv pip install --quiet --no-cache --python /opt/wocbots ${offline:---torch-backend=$TORCH} \
        --constraints constraints.txt --requirements $PROJECT/pyproject.toml

# A node loads none of these packages' tests or sources, nor Arrow's code for clouds and for Flight, nor these parts of SciPy.
RUN if [ "$PROJECT" = deploy/party ]; then \
        cd /opt/wocbots/lib/python*/site-packages && \
        find . -type d -name tests -prune -exec rm -r {} + && \
        find . -regex '.*\.\(pyx\|pxd\|pxi\|cc\|h\)' -delete && \
        rm -rf pyarrow/*flight* pyarrow/*azure* pyarrow/*gcs* pyarrow/*s3* && \
        rm -r scipy/io scipy/signal; \
    fi

FROM requirements AS source
ARG PROJECT=.
COPY LICENSE README.md ./
COPY agent_node agent_node
COPY aggregator_service aggregator_service
COPY arena_service arena_service
COPY services services
COPY wocbots_cli wocbots_cli
COPY wocbots wocbots
RUN cd $PROJECT && hatchling build --target wheel && \
    uv pip install --quiet --no-cache --python /opt/wocbots --prefix /opt/own --compile-bytecode --no-index --no-deps dist/*.whl

# The requirements are a layer of their own, so that an upgrade of our code leaves them cached.
FROM ${BASE}
COPY --from=requirements /opt/wocbots /opt/wocbots

# These imports compile the parts that we use, the standard library's too, which a read-only container can't.
ARG PROJECT=.
RUN /opt/wocbots/bin/python -c "import cattrs, clevercsv, cryptography.x509, grpc, grpc_health.v1.health, pandas, \
        prometheus_client, psycopg, pyarrow.parquet, pydantic.main, rich.progress, scipy.optimize, \
        sqlalchemy.dialects.postgresql, sqlalchemy.dialects.sqlite, typer" && \
    if [ "$PROJECT" != deploy/party ]; then \
        /opt/wocbots/bin/python -c "import fastapi, jinja2, matplotlib.figure, opendp.measurements, sklearn.metrics, \
            sklearn.tree, sqlite_utils, torch, uvicorn"; \
    fi && \
    rm -rf /root/.cache

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-log-init wocbots && \
    install --directory --owner wocbots --group wocbots /certs /data /state

# Containers share cores, and there torch's threads would spin while they wait for each other.
ENV PATH=/opt/wocbots/bin:$PATH PYTHONUNBUFFERED=1 WOCBOTS_CERTS=/certs OMP_WAIT_POLICY=PASSIVE
WORKDIR /state

# A node is asked at its socket whether it is joined, and any other service at its port.
# /dev/shm can be written even in a read-only container.
ENV WOCBOTS_AGENT_HEALTH_SOCKET=/dev/shm/wocbots.sock
HEALTHCHECK --interval=10s --timeout=20s --start-period=120s CMD \
    if [ -S "$WOCBOTS_AGENT_HEALTH_SOCKET" ]; then at="unix:$WOCBOTS_AGENT_HEALTH_SOCKET"; else at=127.0.0.1:50051; fi; \
    exec wocbots health "$at"
ENTRYPOINT ["wocbots"]
USER 10001:10001

COPY deploy/scripts /opt/scripts/
COPY --from=source /opt/own /opt/wocbots
