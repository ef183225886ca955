title: The device comes back before it was told to
symptom: An overloaded server asks for a pause, and the load does not drop.
cause: Retry-After is ignored, or only one of its two forms is understood.
fix: >-
  Wait at least as long as Retry-After says. It is seconds or a date; without a calendar, subtract
  the Date header.

needs: [http]
params: { pause: 90s }
steps:
  - wait: { stored: 2 }
  - reply: { status: 429, retry_after: $pause, outlast: true, attempts: 1 }
  - recover
  - reply: { status: 503, retry_after: $pause, outlast: true, attempts: 1 }
  - recover
  - reply: { status: 429, retry_after: $pause, outlast: true, attempts: 1, as_date: true }
  - recover
  - reply: { status: 503, retry_after: $pause, outlast: true, attempts: 1, as_date: true }
  - recover
expect: [honours-retry-after]
reproduce: { defect: ignores-retry-after }
