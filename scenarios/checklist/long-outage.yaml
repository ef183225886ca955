title: Readings do not outlive a long outage
symptom: After a night without the server, the night is missing, or the device never comes back.
cause: Retries are limited in number, or the queue is shorter than the outage.
fix: >-
  Retry for as long as it takes, and size the queue for the longest outage. State its size as
  `telemetry.buffer`.

params: { outage: 6h }
also_on_pipeline: true
steps:
  - wait: { stored: 3 }
  - down: { for: $outage, intervals: 2 }
  - recover
expect: [backlog-kept, recovers]
reproduce: { options: interval=5m, defect: gives-up-after-retries }
