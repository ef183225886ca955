title: A fresh balancer sends everything to one backend
rake: 5
symptom: Right after a start or a reload, one of two equal servers gets all the requests.
cause: >-
  Each nginx worker keeps its own round-robin position, and all start at the first server. The skew
  fades with traffic.
fix: Add `zone backends 64k;` to the upstream, so that the workers share one position.

subject: servers
needs: [http]
params: { balancer: zone }
balancer: $balancer
steps:
  - wait: { stored: 4 }
expect: [balanced]
reproduce:
  faulty: { no-zone: { params: { balancer: no-zone } } }
  cured: { zone: {} }
