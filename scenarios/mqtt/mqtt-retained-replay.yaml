title: A retained command is carried out again
symptom: The door opens, or the device reboots, each time that it reconnects.
cause: >-
  The broker hands out a retained message with every subscription, and the device takes it for a new
  one.
fix: Remember the ids of recent commands, or ignore commands that arrive with the RETAIN flag.

needs: [mqtt, subscription, command-console]
steps:
  - wait: { stored: 2 }
  - command: { retain: true }
  - wait: { sent: 1 }
  - disconnect
  - recover
  - disconnect
  - recover
expect: [acts-once]
reproduce: { options: transport=mqtt commands=subscribe, defect: mqtt-repeats-commands }
