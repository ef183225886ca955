title: One broken device costs the others their data
symptom: A unit in a reboot loop fills the queue, consumers crash on its payloads, and nobody can say which unit it is.
cause: The gateway trusts each device to send valid data at a sane rate.
fix: Limit each device's rate, validate before acknowledging, and keep a view of each device's health.

subject: servers
params: { gateway: sound }
steps:
  - gateway: { setup: $gateway, per_second: 25, queue: 120 }
  - send: { name: flooder, conduct: floods, messages: 600, every: 10ms, tries: 1 }
  - send: { name: garbler, conduct: sends-invalid, messages: 6 }
  # They have no memory to keep a reading in.
  - send: { name: meter, devices: 5, messages: 6, tries: 1 }
  - read-back
expect: [none-turned-away, acks-are-durable, rogues-contained]
reproduce:
  device: host
  faulty:
    no-rate-limit: { params: { gateway: no-rate-limit } }
    no-validation: { params: { gateway: no-validation } }
