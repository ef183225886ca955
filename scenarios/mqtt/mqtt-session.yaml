title: A queued command is dropped at reconnect
symptom: Commands that were sent while the device was offline never take effect.
cause: >-
  The broker delivers them right after CONNACK, while the device still waits for SUBACK and ignores
  all else.
fix: Handle and acknowledge PUBLISH from the moment that CONNACK arrives.

needs: [mqtt, persistent-session]
steps:
  - wait: { stored: 2 }
  - disconnect
  - command
  - recover
expect: [recovers, hears-commands]
reproduce:
  options: transport=mqtt commands=subscribe session=persistent
  defect: mqtt-drops-early-publish
