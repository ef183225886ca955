# gateway -> kafka, and gateway -> s3: the servers of the suite `pipeline`.
#
# They have no network. Each is put on a unix socket in GRABLI_DIR, and grabli relays a loopback
# port to it. A Kafka client dials the address that the broker advertises, so KAFKA_PORT is that
# port, inside the container too. `x-grabli` is as in testbed.yaml.

x-confined: &confined
  build: ../testbed/images/pipeline
  user: "65534:65534"
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  network_mode: none
  volumes:
    - ../testbed/servers:/etc/grabli:ro,z
    - ${GRABLI_DIR:-/tmp/grabli}:/run/grabli:z

services:
  kafka:
    <<: *confined
    command:
      - sh
      - /etc/grabli/on-socket.sh
      - kafka.sock
      - ${KAFKA_PORT:-9092}
      - tansu
      - broker
      - --storage-engine=memory://tansu/
      - --listener-url=tcp://127.0.0.1:${KAFKA_PORT:-9092}
      - --advertised-listener-url=tcp://127.0.0.1:${KAFKA_PORT:-9092}
    x-grabli: { ready: ready in, socket: kafka.sock, version: [tansu, --version] }

  s3:
    <<: *confined
    command:
      - sh
      - /etc/grabli/on-socket.sh
      - s3.sock
      - "8333"
      - weed
      - server
      - -dir=/tmp
      - -ip=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=1000
      - -s3
      - -s3.port.iceberg=0
      - -s3.config=/etc/grabli/s3.json
    x-grabli:
      ready: Start Seaweed S3 API Server
      socket: s3.sock
      version: [weed, version]
      settle: [bash, /etc/grabli/await-volumes.sh]
