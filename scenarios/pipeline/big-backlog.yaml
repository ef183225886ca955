title: A backlog is too large for the log
symptom: The devices that were away longest never catch up, readers trip over missing objects, or the bucket only grows.
cause: A record holds about 1 MB. A body that is put elsewhere takes two writes, and a crash can come between them.
fix: Put the body into a bucket with an expiry first, and then write a record that refers to it.

subject: servers
params: { gateway: sound, backlog: 5000000 }
steps:
  - gateway: { setup: $gateway }
  - send: { name: car, devices: 2, bytes: $backlog }
  - send: { name: truck, bytes: $backlog, over: mqtt }
  - send: { name: meter, devices: 2 }
  - wait: { time: 2s }
  # One crash for each order of the two writes.
  - freeze: log
  - send: { name: van, bytes: $backlog }
  - wait: { time: 1s }
  - kill-gateway
  - thaw
  - wait: { time: 2s }
  - freeze: bucket
  - send: { name: bus, bytes: $backlog }
  - wait: { time: 1s }
  - kill-gateway
  - read-back
expect: [none-turned-away, acks-are-durable, references-hold]
reproduce:
  device: host
  faulty:
    no-offload: { params: { gateway: no-offload } }
    record-first: { params: { gateway: record-first } }
    no-expiry: { params: { gateway: no-expiry } }
