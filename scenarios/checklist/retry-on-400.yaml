title: A rejected reading is sent for ever
symptom: One bad reading silences the device, which keeps sending it.
cause: Every failure is retried, though a 400 will be a 400 each time.
fix: >-
  Drop or set aside a reading that gets a 4xx other than 401, 408 and 429, and go on with the next.

needs: [http]
params: { tries: 5 }
steps:
  - wait: { stored: 2 }
  - reply: { status: 400, on: one-reading, background: true }
  - wait: { sent: 1 }
  - wait: { stored: $tries, time: $recovery }
expect:
  - drops-rejected: $tries
reproduce: { defect: retries-400 }
