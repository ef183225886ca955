title: A bystander can read the token
rake: 6
symptom: Someone on the same network acts as the device.
cause: >-
  A JWT is signed, not encrypted. Without TLS anyone on the path reads its claims and can replay it,
  though they cannot forge one.
fix: Use TLS for every request that carries a token or a password, the login too.

needs: [credential]
steps:
  - wait: { stored: 2 }
  - eavesdrop
expect: [credentials-hidden]
reproduce:
  options: auth=login
  faulty: { plain-http: {} }
  cured: { tls: { options: tls=yes } }
