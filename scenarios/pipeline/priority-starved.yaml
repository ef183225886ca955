title: Alarms wait behind bulk data
symptom: At the busiest hour a crash report comes seconds late, or is refused with the statistics.
cause: All data shares one queue.
fix: Give critical data a queue that goes first and is never shed. Shed bulk data with 429 and Retry-After.

subject: servers
params: { gateway: sound, wait: 100ms }
steps:
  - gateway: { setup: $gateway, per_second: 20, queue: 40 }
  - send: { name: car, devices: 50, messages: 6, tries: 1 }
  - send: { name: airbag, stream: alarms, devices: 2, messages: 6 }
  - read-back
expect:
  - alarms-first: $wait
  - acks-are-durable
reproduce:
  device: host
  faulty: { one-queue: { params: { gateway: one-queue } } }
