title: A fleet keeps its own server down
symptom: The server starts, falls under a wave of requests, starts again, and falls again.
cause: >-
  Ten thousand devices failed together and wait the same time, so they all return in the same
  second, however long the wait grows.
fix: Wait a random time up to the backoff, so that the same requests spread out.

# The fleet is made of the reference device's core. `thundering-herd` judges your own device.
subject: servers
params: { devices: 10000, jitter: full, per_second: 1000, queue: 2000 }
steps:
  - fleet: { devices: $devices, jitter: $jitter }
  - down: { for: 16s }
  - overload: { per_second: $per_second, queue: $queue, restart: 5s, for: 90s }
expect: [server-gets-up]
reproduce:
  device: host
  faulty: { no-jitter: { params: { jitter: none } } }
  cured: { full-jitter: {} }
