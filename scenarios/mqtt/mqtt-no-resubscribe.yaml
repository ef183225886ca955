title: The device is deaf after a reconnect
symptom: Readings arrive, but commands stop working until the next reboot.
cause: It subscribes once, at start. The broker forgets subscriptions with the session.
fix: Subscribe after every CONNACK that does not say "session present".

needs: [mqtt, subscription, held-connection]
steps:
  - wait: { stored: 2 }
  - kill: { server: broker, attempts: 1 }
  - recover
  - command
  - wait: { sent: 2 }
expect: [recovers, hears-commands]
reproduce: { options: transport=mqtt commands=subscribe, defect: mqtt-no-resubscribe }
