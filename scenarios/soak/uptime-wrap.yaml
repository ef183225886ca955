title: A counter wraps after weeks of uptime
symptom: Units that were switched on together fall silent together, 25 or 50 days later.
cause: >-
  Milliseconds in 32 bits wrap after 49.7 days, or 24.9 when signed. MQTT packet ids wrap after
  65,535, and 0 is not allowed.
fix: Keep time in 64 bits, or compare only differences. Skip packet id 0.

params: { uptime: 51d }
steps:
  - wait: { time: $uptime }
expect: [steady, keeps-alive, mqtt-conforms]
reproduce:
  device: qemu
  faulty:
    wraps-at-32-bits: { options: interval=1h defect=wraps-at-32-bits }
    packet-id-zero:
      options: transport=mqtt interval=1s defect=packet-id-zero
      params: { uptime: 19h }
  cured:
    correct: { options: interval=1h }
    correct-packet-ids: { options: transport=mqtt interval=1s, params: { uptime: 19h } }
