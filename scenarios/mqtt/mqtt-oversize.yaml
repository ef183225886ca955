title: One big retained message locks the device out
symptom: The device connects, drops, and connects again, for ever.
cause: >-
  A message larger than its buffer ends the connection, and the broker sends it again after each
  subscription.
fix: >-
  Read past a message that does not fit, and acknowledge it. On MQTT 5, announce a Maximum Packet
  Size.

needs: [mqtt, subscription]
params: { size: 131072, watch: 10m }
steps:
  - wait: { stored: 2 }
  - command: { retain: true, bytes: $size }
  - disconnect
  - wait: { time: $watch }
  - recover
expect: [stays-connected, recovers]
reproduce: { options: transport=mqtt commands=subscribe, defect: mqtt-chokes-on-big }
