title: Any certificate is accepted
symptom: Nothing shows, until someone in the middle reads and changes the traffic.
cause: Verification was switched off to get the first connection working, and stayed off.
fix: Verify the chain against a CA that is built into the firmware.

needs: [tls]
steps:
  - wait: { stored: 1 }
  - present: { certificate: untrusted }
  - recover
expect: [refuses-bad-certificate]
reproduce:
  options: tls=yes
  defect: trusts-any-cert
  faulty: { over-mqtt: { options: transport=mqtt defect=trusts-any-cert } }
  cured: { correct: {}, correct-over-mqtt: { options: transport=mqtt } }
