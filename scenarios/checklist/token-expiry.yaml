title: Data stops when the token expires
rake: 7
symptom: The device works on the bench, and falls silent after its first day in the field.
cause: >-
  It logs in once at boot and never again, or it logs in again but throws away the reading that met
  the 401.
fix: On 401, get a new token, and then send the same reading again.

needs: [token]
params: { lifetime: 1h }
steps:
  - token-lifetime: $lifetime
  - wait: { stored: 1 }
  - wait: { time: $lifetime }
  - recover
  - revoke-tokens
  - recover
expect: [recovers, nothing-lost]
reproduce:
  options: auth=login interval=10m
  params: { lifetime: 24h }
  defect: [no-token-refresh, drops-on-401]
