title: Each failure leaks something, until nothing is left
symptom: The device survives short outages, and never returns from a long one.
cause: An error path forgets to free a socket, a buffer or a TLS context.
fix: Release everything in one place that every path goes through.

params: { each: 17 }
steps:
  - wait: { stored: 2 }
  - down: { attempts: $each }
  - cut: { on: any, at: request, attempts: $each }
  - cut: { on: any, at: request, gently: true, attempts: $each }
  - recover
expect: [recovers]
reproduce: { options: interval=5m, defect: leaks-on-failure }
