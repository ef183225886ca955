title: An expired certificate is accepted
symptom: Nothing shows, until someone in the middle reads and changes the traffic.
cause: The device has no calendar, or the library was built without date checks.
fix: >-
  Get the date first, by SNTP or from a stored lower bound, and turn on the check of validity dates.

needs: [tls]
steps:
  - wait: { stored: 1 }
  - present: { certificate: expired }
  - recover
expect: [refuses-bad-certificate]
reproduce:
  options: tls=yes
  defect: skips-date-check
