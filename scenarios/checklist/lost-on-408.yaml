title: A reading that meets 408 is thrown away
symptom: Devices on slow links lose readings.
cause: Every 4xx is taken for "never try again", but 408 and 429 mean "not now".
fix: Keep the reading, and retry 408 and 429 with backoff, no sooner than Retry-After.

needs: [http]
steps:
  - wait: { stored: 3 }
  - reply: { status: 408 }
  - recover
expect: [nothing-lost, recovers]
reproduce: { defect: gives-up-on-4xx }
