title: A stream cannot move to another topic
symptom: Moving data to a new topic takes a firmware release, or leaves a hole at the moment of the switch.
cause: What the device names is tied to one topic, or the old producer is closed with records still in it.
fix: Look the stream up in a table for each message, and let those that are already queued finish.

subject: servers
params: { gateway: sound }
steps:
  # The log is a little slow, so that messages are on their way at the change.
  - gateway: { setup: $gateway, per_second: 10 }
  - send: { name: car, devices: 8, messages: 6 }
  - send: { name: truck, devices: 4, messages: 6, over: mqtt }
  - wait: { time: 3s }
  - route: { stream: readings, topic: readings-v2 }
  - read-back
expect: [routes-followed, acks-are-durable, none-turned-away]
reproduce:
  device: host
  faulty:
    fixed-topics: { params: { gateway: fixed-topics } }
    drops-on-reroute: { params: { gateway: drops-on-reroute } }
