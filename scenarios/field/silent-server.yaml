title: The device waits for ever on a silent server
symptom: It stops reporting, and only a power cycle brings it back.
cause: A read has no timeout, and the peer vanished without a FIN or RST.
fix: Put a timeout on the connect, the handshake, the first byte and the whole reply.

needs: [http]
steps:
  - wait: { stored: 2 }
  - silence: { at: connect, attempts: 1 }
  - recover
  - silence: { at: reply, attempts: 1 }
  - recover
  - silence: { at: mid-reply, attempts: 1 }
  - recover
expect: [recovers]
reproduce: { defect: no-timeout }
