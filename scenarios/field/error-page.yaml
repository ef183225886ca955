title: An error page is taken for a success
symptom: The device reports that all is sent, and the server has nothing.
cause: Any reply counts as delivery. The status is never read.
fix: Only a 2xx is a delivery. Keep the reading on anything else, or say that it was dropped.

needs: [http]
steps:
  - wait: { stored: 3 }
  - reply: { status: 404, attempts: 1 }
  - recover
  - down: { on: readings, attempts: 1 }
  - recover
  - reply: { status: 301, attempts: 1 }
  - recover
expect: [no-silent-loss]
reproduce: { defect: any-reply-is-success }
