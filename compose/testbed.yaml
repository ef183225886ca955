# device -> lb -> b1, b2 -> cloud, and device -> mosquitto -> cloud.
#
# The tap and the cloud run inside grabli. They meet these servers on unix sockets in GRABLI_DIR,
# so no port is published. Under `x-grabli`, `ready` is the log line that a listening server
# prints, `socket` is the file that it listens on, and `settle` ends once all its workers are idle.

x-confined: &confined
  user: "65534:65534"
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  volumes:
    - ../testbed/servers:/etc/grabli:ro,z
    - ${GRABLI_DIR:-/tmp/grabli}:/run/grabli:z

services:
  lb:
    <<: *confined
    build: ../testbed/images/nginx
    command: [nginx, -e, stderr, -c, "/etc/grabli/${LB_CONFIG:-lb.conf}"]
    networks: [backends]
    depends_on: [b1, b2]
    x-grabli:
      ready: start worker process
      socket: lb.sock
      version: [nginx, -v]
      settle: [sh, /etc/grabli/await-workers.sh, "4"]

  b1:
    <<: *confined
    build: ../testbed/images/nginx
    command: [nginx, -e, stderr, -c, /etc/grabli/b1.conf]
    networks: [backends]
    x-grabli: { ready: start worker process }

  b2:
    <<: *confined
    build: ../testbed/images/nginx
    command: [nginx, -e, stderr, -c, /etc/grabli/b2.conf]
    networks: [backends]
    x-grabli: { ready: start worker process }

  mosquitto:
    <<: *confined
    build: ../testbed/images/mosquitto
    command: [mosquitto, -c, /etc/grabli/mosquitto.conf]
    network_mode: none
    x-grabli: { ready: running, socket: mqtt.sock, version: [mosquitto, -h] }

  # grabli starts one QEMU in here for each emulated board.
  qemu:
    <<: *confined
    build: ../testbed/images/qemu
    command: [sleep, infinity]
    network_mode: none
    x-grabli: { version: [qemu-system-arm, --version] }

networks:
  backends:
    internal: true
