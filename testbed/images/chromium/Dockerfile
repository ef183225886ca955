ARG BASE=debian:trixie-slim
FROM $BASE
RUN apt-get update \
 && apt-get install --yes --no-install-recommends chromium \
 && rm -rf /var/lib/apt/lists/*
