# One image for every service. Build it from the repository's root:
#
#   docker build --file deploy/Dockerfile --tag wocbots .
#   docker build --file deploy/Dockerfile --tag wocbots:cuda --build-arg TORCH=cu130 .
#
# The cu130 build needs NVIDIA driver 580 or later on the host.
# If deploy/wheels holds any wheels, everything is installed from there and nothing is downloaded.

ARG BASE=python:3.11-slim
FROM ${BASE}

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --home-dir /tmp wocbots && \
    install --directory --owner wocbots --group wocbots /certs /data /state && \
    python -m venv --without-pip /opt/wocbots

# uv knows where each build of torch is published, where pip would take the CUDA one.
# The import at the end compiles the parts of these packages that we use, which a read-only container can't.
ARG TORCH=cpu
COPY deploy/wheels /opt/wheels
COPY pyproject.toml constraints.txt /opt/source/
RUN cd /opt/source && \
    if ls /opt/wheels/*.whl >/dev/null 2>&1; then offline="--no-index --find-links=/opt/wheels"; fi && \
    pip install --quiet --no-cache-dir --root-user-action=ignore $offline --constraint constraints.txt uv hatchling && \
    uv pip install --quiet --no-cache --python /opt/wocbots ${offline:---torch-backend=$TORCH} \
        --constraints constraints.txt --requirements pyproject.toml && \
    /opt/wocbots/bin/python -c "import cattrs, cryptography.x509, fastapi, grpc, grpc_health.v1.health, jinja2, \
        matplotlib.figure, pandas, prometheus_client, rich.progress, scipy.optimize, sklearn.metrics, sklearn.tree, \
        sqlite_utils, torch, typer, uvicorn" && \
    rm -rf /root/.cache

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

COPY deploy/scripts examples/parties/make_files.py /opt/scripts/
COPY LICENSE README.md /opt/source/
COPY agent_node /opt/source/agent_node
COPY aggregator_service /opt/source/aggregator_service
COPY arena_service /opt/source/arena_service
COPY services /opt/source/services
COPY wocbots_cli /opt/source/wocbots_cli
COPY wocbots /opt/source/wocbots
RUN cd /opt/source && hatchling build --target wheel && \
    uv pip install --quiet --no-cache --python /opt/wocbots --no-index --no-deps dist/*.whl && \
    cd /opt/wocbots/lib/python*/site-packages && python -m compileall -q wocbots wocbots_cli agent_node *_service
USER 10001:10001
