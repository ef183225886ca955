title: A command that is lost on its way is never carried out
symptom: The app says "unlocked" and the bill starts, while the bicycle stays locked.
cause: >-
  The connection breaks in the middle of the command. The device stops listening, or takes the part
  that came for the whole, or the server takes sending for doing.
fix: >-
  Listen again after every failure, and remember a command's id only when it is carried out. On the
  server, repeat a command until the device's OK comes.

needs: [commands]
params: { hub: durable }
steps:
  - hub: $hub
  - wait: { stored: 1 }
  - publish
  - await-outcome
  - cut: { on: command, at: mid-reply, attempts: 1, background: true }
  - publish
  - await-outcome
expect: [carried-out]
reproduce:
  options: commands=hub
  defect: ticks-off-early
  faulty:
    mqtt-no-resubscribe: { options: transport=mqtt defect=mqtt-no-resubscribe }
    confirms-on-send: { params: { hub: confirms-on-send } }
  cured: { http: {}, mqtt: { options: transport=mqtt } }
