title: A dead connection is never noticed
symptom: The device shows "connected", and nothing has arrived for days.
cause: >-
  A NAT or a balancer forgot the connection without a FIN or RST, and the device waits for answers
  with no timeout.
fix: >-
  Send PINGREQ at the keep-alive interval, and reconnect when its answer, or a PUBACK, does not come
  in time.

needs: [mqtt]
steps:
  - wait: { stored: 2 }
  - silence: { at: request, attempts: 1 }
  - recover
expect: [recovers]
reproduce: { options: transport=mqtt, defect: mqtt-no-timeout }
