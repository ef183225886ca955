title: A long poll that the proxy ends leaves the device deaf, or spinning
symptom: Commands work on the desk. Behind the real balancer they stop, or the server is flooded.
cause: >-
  A proxy ends an idle request with 504. The device takes that for the end of listening, or asks
  again with no pause, even when each 504 comes at once.
fix: Poll again after any failure, with backoff. Ask for a wait that is shorter than the proxy's.

needs: [commands, long-poll]
params: { idle: 5s }
steps:
  - wait: { stored: 1 }
  - publish
  - await-outcome
  - time-out: { idle: $idle, attempts: 3 }
  - publish: { between_polls: true }
  - await-outcome
  - reply: { status: 504, on: poll, for: 5s }
  - publish
  - await-outcome
expect: [carried-out, polls-calmly]
reproduce: { options: commands=hub, defect: [stops-listening, polls-at-once] }
