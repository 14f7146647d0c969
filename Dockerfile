# One image for every role: `migrate`, `serve` and `worker ROLE`.
# The official image's Python is built with profile-guided and link-time optimisation: its Dockerfile, in
# github.com/docker-library/python, passes --enable-optimizations and --with-lto. Another base should too.
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/streams \
    && /opt/streams/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim
COPY --from=build /opt/streams /opt/streams
RUN useradd --system --create-home --uid 10001 streams
USER 10001
WORKDIR /home/streams
ENV PATH=/opt/streams/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    STREAMS_HEALTH_HOST=0.0.0.0 \
    STREAMS_HEALTH_PORT=8081
EXPOSE 8080 8081
ENTRYPOINT ["streams"]
CMD ["--help"]
