title: Reconnects never slow down
symptom: A struggling broker is kept down by its own clients, or they hang half connected.
cause: >-
  The delay is constant, is reset by a connection that dies at once, or no timeout covers CONNACK.
fix: >-
  Back off with jitter, reset the backoff only once a connection has proved useful, and put a
  timeout on every step.

needs: [mqtt]
params: { outage: 20m, gap: 30s }
steps:
  - wait: { stored: 2 }
  - withhold: { on: connect, for: $outage, attempts: 1 }
  - recover
  - refuse: { for: $outage }
  - recover
  - cut: { on: connect, at: after-reply, gently: true, for: $outage }
  - recover
  - withhold: { on: subscribe, for: $outage, attempts: 1, if: subscription }
  - recover
expect:
  - backs-off: $gap
  - recovers
reproduce:
  options: transport=mqtt commands=subscribe
  defect: [no-backoff, mqtt-backoff-resets-on-connack, mqtt-waits-for-connack]
