title: One read is taken for one message
symptom: It works on the bench, and fails now and then over a modem.
cause: TCP is a stream. A reply can arrive in many pieces, and several packets in one.
fix: Collect bytes until a message is whole, and keep what follows it.

steps:
  - wait: { stored: 2 }
  - split: { bytes: 1, background: true }
  - disconnect
  - wait: { sent: 3 }
  - recover
  - merge: { within: 500ms, background: true, if: mqtt }
  - disconnect
  - wait: { sent: 2 }
  - recover
expect: [success-understood, stays-connected, recovers]
reproduce:
  defect: one-read-reply
  faulty: { over-mqtt: { options: transport=mqtt defect=one-read-reply } }
  cured: { correct: {}, correct-over-mqtt: { options: transport=mqtt commands=subscribe } }
