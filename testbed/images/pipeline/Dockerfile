ARG BASE=debian:trixie-slim
FROM $BASE

# Tansu, SeaweedFS, socat to put them on unix sockets, and kcat and protoc as a second reader.
# SeaweedFS and Rust come from conda-forge, by way of rattler. No distribution has Tansu, so it is
# compiled: with its memory engine alone, and only its checksum optimised, to take the least time.
# grabli adds the host's CAs, in case a proxy ends TLS. The pattern lets a build do without them.
COPY Dockerfile host-ca.pe[m] /tmp/build/
# Compiling is quicker outside the image's layers.
VOLUME /tmp
RUN apt-get update \
 && apt-get install --yes --no-install-recommends \
      kcat protobuf-compiler socat ca-certificates gcc libc6-dev python3-pip \
 && cd /tmp/build \
 && cat /etc/ssl/certs/ca-certificates.crt $(ls host-ca.pem 2>/dev/null) > trusted.pem \
 && export HOME="$PWD" PATH="$PWD/conda/bin:$PATH" \
      SSL_CERT_FILE="$PWD/trusted.pem" PIP_CERT="$PWD/trusted.pem" CARGO_HTTP_CAINFO="$PWD/trusted.pem" \
 && pip install --quiet --root-user-action ignore --target . py-rattler==0.30.2 \
 && python3 -c 'import asyncio, os, rattler, sys; \
subdirs = [rattler.Subdir.current(), "noarch"]; \
found = asyncio.run(rattler.Gateway().query(["conda-forge"], subdirs, sys.argv[1:], recursive=False)); \
records = {it.name.normalized: it for subdir in found for it in subdir}; \
asyncio.run(rattler.install([*records.values()], os.path.abspath("conda"), show_progress=False))' \
      seaweedfs==4.18 rust==1.95.0 "rust-std-$(uname -m)-unknown-linux-gnu==1.95.0" \
 && install conda/bin/weed /usr/local/bin \
 && printf '%s\n' '[profile.dev]' 'debug = false' 'debug-assertions = false' 'overflow-checks = false' \
      'strip = true' 'package.crc-fast.opt-level = 2' > profile.toml \
 && cargo install tansu --version 0.6.0 --locked --debug --features dynostore \
      --config profile.toml --root /usr/local \
 && apt-get purge --yes --autoremove gcc libc6-dev python3-pip \
 && rm -rf /var/lib/apt/lists/*
