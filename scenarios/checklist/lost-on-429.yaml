title: A reading that meets 429 is thrown away
symptom: Data has holes at the busiest hours, and no error is logged.
cause: Every 4xx is taken for "never try again", but 408 and 429 mean "not now".
fix: Keep the reading, and retry 408 and 429 with backoff, no sooner than Retry-After.

needs: [http]
also_on_pipeline: true
steps:
  - wait: { stored: 3 }
  - reply: { status: 429, retry_after: 20s }
  - recover
expect: [nothing-lost, recovers]
reproduce: { defect: gives-up-on-4xx }
