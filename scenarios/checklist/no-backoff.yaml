title: Retries never slow down
symptom: During an outage the fleet sends many times its normal load.
cause: The delay before a retry is constant, or stops growing too soon.
fix: Before retry n, wait a random time up to min(2^n s, 5 min).

needs: [http]
params: { outage: 30m, gap: 30s }
steps:
  - wait: { stored: 2 }
  - down: { for: $outage }
  - recover
expect:
  - backs-off: $gap
reproduce: { defect: no-backoff }
