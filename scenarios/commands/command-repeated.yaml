title: A command whose OK is lost is carried out twice
symptom: The lock opens a second time behind the rider's back, and the bill starts twice.
cause: >-
  The server cannot tell a lost OK from a lost command, so it sends the command again. The device
  takes it for a new one.
fix: Remember the ids of recent commands. Acknowledge a repeat, and do not carry it out.

needs: [commands, acts]
steps:
  - wait: { stored: 1 }
  - publish
  - await-outcome
  - publish
  - lose: { attempts: 1 }
  - await-outcome
expect: [carried-out-once, carried-out]
reproduce:
  options: commands=hub
  faulty:
    http-repeats: { options: defect=repeats-commands }
    mqtt-repeats: { options: transport=mqtt defect=repeats-commands }
  cured: { http: {}, mqtt: { options: transport=mqtt } }
