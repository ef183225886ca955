title: The rest of a short write is dropped
symptom: Big messages arrive damaged when the link is slow.
cause: send() took only part of the buffer, and its result was not looked at.
fix: Loop until every byte is taken, and wait for room when the socket has none.

needs: [big-messages]
steps:
  - wait: { stored: 2 }
  - stall: { by: 3s, attempts: 2 }
  - recover
expect: [well-formed, recovers]
reproduce: { options: padding=262144, defect: ignores-short-write }
