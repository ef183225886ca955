title: Header names are compared letter for letter
symptom: Behind an HTTP/2 proxy, which lowers their case, replies stop being understood.
cause: The client searches for `Content-Length:` in exactly that spelling.
fix: Compare header names without regard to case.

needs: [http]
steps:
  - wait: { stored: 2 }
  - reshape: { header_case: lower, attempts: 2 }
  - recover
  - reshape: { header_case: upper, attempts: 2 }
  - recover
expect: [success-understood, recovers]
reproduce: { options: keep-alive=yes, defect: exact-header-case }
