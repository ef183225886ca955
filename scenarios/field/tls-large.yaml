title: A long chain or a full record does not fit
symptom: The fleet goes offline on the day that the server gets a new certificate.
cause: >-
  The TLS buffers were trimmed to what the server happened to send. It may send records of 16 KB.
fix: >-
  Keep a receive buffer of 16 KB plus overhead, unless the server is known to agree to a smaller
  fragment length.

needs: [tls]
steps:
  - wait: { stored: 1 }
  - present: { certificate: long-chain, attempts: 1 }
  - recover
  - reshape: { padding: 17000, attempts: 2, if: http }
  - recover
expect: [success-understood, recovers]
reproduce: { options: tls=yes, defect: small-tls-buffer }
