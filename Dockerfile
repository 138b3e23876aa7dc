# The bot, git and bubblewrap. Extend it with your projects' toolchains, as docs/deploy.md shows.
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY requirements/runtime.txt requirements/
RUN python -m venv /opt/pipeline-worker \
 && /opt/pipeline-worker/bin/pip install --no-cache-dir --require-hashes --no-deps -r requirements/runtime.txt
COPY . .
RUN /opt/pipeline-worker/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-bookworm
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git \
 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/pipeline-worker worker
COPY --from=build /opt/pipeline-worker /opt/pipeline-worker
# Links, and not the whole folder on PATH, so that a job's `python` is not the bot's.
RUN ln -s /opt/pipeline-worker/bin/pipeline-worker /opt/pipeline-worker/bin/pw /usr/local/bin/

USER 10001:10001
WORKDIR /var/lib/pipeline-worker
ENV HOME=/var/lib/pipeline-worker PIPELINE_WORKER_DATA_DIR=/var/lib/pipeline-worker/data
EXPOSE 8000
ENTRYPOINT ["pipeline-worker"]
CMD ["serve", "--host", "0.0.0.0"]
