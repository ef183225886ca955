title: A poor link loses or doubles readings
symptom: Units at the edge of coverage have holes and repeats in their data.
cause: >-
  Lost frames turn into timeouts, and a timeout does not say whether the server got the reading.
fix: >-
  Keep each reading until it is confirmed, and give it a key that stays the same on every attempt.

needs: [firmware]
params: { loss: 20%, outage: 30m }
steps:
  - wait: { stored: 2 }
  - network: { loss: $loss, delay: 300ms, jitter: 400ms, bytes_per_second: 2000, for: $outage, intervals: 2 }
  - recover
expect: [nothing-lost, nothing-duplicated, recovers]
reproduce: { device: qemu, options: timeout=3s, defect: no-request-key }
