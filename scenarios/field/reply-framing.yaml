title: A legal reply is taken for a failure
symptom: After a change of proxy or CDN, every reading arrives again and again.
cause: The client knows only replies with a Content-Length that are followed by a close.
fix: >-
  Accept all the ways in which an HTTP body can end: a length, chunks, a close, or no body at all.

needs: [http]
steps:
  - wait: { stored: 2 }
  - reshape: { framing: chunked, attempts: 2 }
  - recover
  - reshape: { framing: until-close, attempts: 2 }
  - recover
  - reshape: { framing: no-body, attempts: 2 }
  - recover
  - reshape: { framing: held-open, attempts: 2 }
  - recover
expect: [success-understood, recovers]
reproduce: { defect: needs-content-length }
