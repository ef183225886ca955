title: Devices that fail together retry together
rake: 2
symptom: >-
  After an outage the server comes up, takes the whole fleet in one second, and falls again.
cause: >-
  The delay before a retry has no jitter, or every unit seeds its generator with the same value.
fix: >-
  Wait a random time up to the backoff, and seed the generator from something that only this unit
  has, such as the chip's id.

needs: [instances]
params: { outage: 10m }
steps:
  - boot: { instances: 4 }
  - wait: { stored: 2 }
  - down: { for: $outage, attempts: 20 }
  - recover
expect: [retries-spread]
reproduce: { defect: [no-jitter, shared-seed] }
