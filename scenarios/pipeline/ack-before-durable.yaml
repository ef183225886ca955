title: A message is acknowledged before the log has it
symptom: The last words of a device with a dying battery are missing, though it was told that they had arrived.
cause: The gateway answers once the message is in its producer's queue, and a crash empties that.
fix: Answer only after the log has acknowledged the record, and with 503 if it does not.

subject: servers
params: { gateway: sound }
steps:
  - gateway: { setup: $gateway }
  - send: { name: car, devices: 5, messages: 3 }
  - send: { name: truck, devices: 5, messages: 3, over: mqtt }
  - wait: { time: 2s }
  # Their last messages meet this.
  - freeze: log
  - wait: { time: 13s }
  - kill-gateway
  - read-back
expect: [acks-are-durable, none-turned-away]
reproduce:
  device: host
  faulty: { acks-early: { params: { gateway: acks-early } } }
