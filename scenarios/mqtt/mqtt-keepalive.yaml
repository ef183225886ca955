title: The device misses its own keep-alive
symptom: It reconnects before every reading, and its last will goes out each time.
cause: It announces a keep-alive, and then sleeps or blocks for longer without a ping.
fix: >-
  Send PINGREQ whenever nothing else went out for the keep-alive time, or announce a longer one.

needs: [mqtt]
params: { watch: 30m }
steps:
  - wait: { stored: 3, time: $watch }
expect: [keeps-alive]
reproduce: { options: transport=mqtt interval=5m will=yes, defect: mqtt-no-ping }
