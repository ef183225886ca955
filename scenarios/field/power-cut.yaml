title: After a power cut, new readings are taken for old ones
symptom: The device is online and gets 2xx, but nothing is stored for a while after each restart.
cause: Its numbers or request keys start again, and the backend discards them as repeats.
fix: >-
  Keep the number in flash, written atomically, or put a boot counter or a random part into the key.

needs: [power]
steps:
  - wait: { stored: 4 }
  - power-cut
  - wait: { sent: 3 }
  - silence: { at: request, attempts: 1 }
  - power-cut
  - wait: { sent: 3 }
  - silence: { at: reply, attempts: 1 }
  - power-cut
  - recover
expect: [numbering-continues, well-formed, recovers]
reproduce: { defect: forgets-sequence }
