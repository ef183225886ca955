title: A command is carried out again after a power cut
symptom: A lock whose motor browns the board out opens again as soon as it has booted.
cause: The OK never arrived, so the command comes again. The ids of commands were kept in RAM.
fix: >-
  Save a command's id before acting. At boot, read the actuator back, to learn whether the last
  command was carried out.

needs: [commands, acts]
steps:
  - wait: { stored: 1 }
  - publish
  - await-outcome
  - publish
  - lose: { attempts: 1 }
  - wait: { time: 2s }
  - power-cut
  - await-outcome
expect: [carried-out-once, carried-out]
reproduce:
  options: commands=hub
  faulty:
    http-forgets: { options: defect=forgets-commands }
    mqtt-forgets: { options: transport=mqtt defect=forgets-commands }
  cured: { http: {}, mqtt: { options: transport=mqtt } }
