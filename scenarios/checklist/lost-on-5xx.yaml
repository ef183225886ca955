title: A reading that meets a server error is thrown away
symptom: Every deployment of the backend leaves a hole in the data.
cause: Any reply is taken as the end of the matter, whatever its status.
fix: Keep the reading until a 2xx arrives, and retry 5xx with backoff.

needs: [http]
steps:
  - wait: { stored: 3 }
  - reply: { status: 500, attempts: 1 }
  - recover
  - reply: { status: 503 }
  - recover
expect: [nothing-lost, recovers]
reproduce: { defect: gives-up-on-5xx }
