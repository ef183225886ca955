title: Two devices throw each other off
symptom: One device works. With a second, both reconnect without end.
cause: Both use the same client id, and the broker closes the older connection each time.
fix: Make the client id from something that only this unit has, such as the chip's id.

needs: [mqtt, instances]
params: { watch: 10m }
steps:
  - boot: { instances: 2 }
  - wait: { time: $watch }
expect: [stays-connected]
reproduce: { options: transport=mqtt, defect: mqtt-fixed-client-id }
