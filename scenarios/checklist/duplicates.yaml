title: A reading whose reply was lost is stored twice
rake: 1
symptom: Totals and bills come out too high, most of all where coverage is poor.
cause: >-
  The server stored the reading, the reply never arrived, and the retry looks like a new reading.
fix: >-
  Send the same Idempotency-Key with every attempt at a reading, or PUT it to a path with its own
  number.

needs: [http]
also_on_pipeline: true
steps:
  - wait: { stored: 2 }
  - cut: { at: reply, attempts: 1 }
  - recover
  # Some clients retry after a timeout, but not after a reset.
  - silence: { at: reply, attempts: 1 }
  - recover
expect: [nothing-duplicated]
reproduce:
  defect: no-request-key
  cured:
    request-key: {}
    put-by-number: { options: method=put }
