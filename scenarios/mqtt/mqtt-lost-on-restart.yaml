title: Readings are lost while the broker restarts
symptom: Each restart of the broker leaves a hole in the data of every device.
cause: Readings go out at QoS 0, or are thrown away while there is no connection.
fix: Queue readings, publish at QoS 1, and take one off the queue only on its PUBACK.

needs: [mqtt]
params: { outage: 5m }
steps:
  - wait: { stored: 3 }
  - kill: { server: broker, for: $outage, intervals: 2 }
  - recover
expect: [backlog-kept, recovers]
reproduce: { options: transport=mqtt, defect: mqtt-fire-and-forget }
