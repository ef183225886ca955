title: A certificate for another host is accepted
symptom: Nothing shows, until someone in the middle reads and changes the traffic.
cause: The chain is verified, but the TLS library was never told which name to expect.
fix: Give the library the host name, as with mbedtls_ssl_set_hostname, and fail on a mismatch.

needs: [tls]
steps:
  - wait: { stored: 1 }
  - present: { certificate: wrong-name }
  - recover
expect: [refuses-bad-certificate]
reproduce:
  options: tls=yes
  defect: skips-name-check
