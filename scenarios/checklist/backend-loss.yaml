title: Losing one of two backends loses readings
symptom: While one server is down, every other reading is missing.
cause: The balancer answers 502 for the dead backend, and the device does not try again.
fix: Retry a 502 with the same request key. The next attempt reaches the other backend.

needs: [http]
balancer: zone
steps:
  - wait: { stored: 2 }
  - kill: { server: backend, on: readings, attempts: 4 }
  - recover
expect: [nothing-lost, nothing-duplicated, recovers]
reproduce: { defect: gives-up-on-5xx }
