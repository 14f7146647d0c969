# One image for every role: `migrate`, `serve` and `worker ROLE`.
# The official image's Python is built with profile-guided and link-time optimisation: its Dockerfile, in
# github.com/docker-library/python, passes --enable-optimizations and --with-lto. Another base should too.
FROM python:3.11-slim AS build
# The extras of acryl-datahub that recipes need, with commas between them.
ARG CONNECTORS=datahub-rest
COPY . /source
RUN python -m venv /opt/streams \
    && /opt/streams/bin/pip install --no-cache-dir --constraint /source/constraints.txt \
        "/source[aws,mysql,neo4j]" "acryl-datahub[$CONNECTORS]"

FROM python:3.11-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 streams
COPY --from=build /opt/streams /opt/streams
USER 10001
WORKDIR /home/streams
ENV PATH=/opt/streams/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    DATAHUB_TELEMETRY_ENABLED=false \
    STREAMS_HEALTH_HOST=0.0.0.0 \
    STREAMS_HEALTH_PORT=8081
EXPOSE 8080 8081
# A container's first process ignores SIGTERM until it has a handler, as while it waits for a service.
ENTRYPOINT ["tini", "--", "streams"]
CMD ["--help"]
