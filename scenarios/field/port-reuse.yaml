title: After a reset, the old connection is in the way
symptom: After a watchdog reset, the device stays offline for many minutes.
cause: >-
  It dials from the same local port each time, and a firewall still tracks the old connection.
fix: Start local ports at a random number, and take a new one for each attempt.

needs: [firmware]
steps:
  - wait: { stored: 2 }
  - silence: { at: request, attempts: 1 }
  - power-cut: { hold_ports: true }
  - wait: { time: 1s }
  - recover
expect: [recovers]
reproduce: { device: qemu, defect: fixed-local-port }
