title: A chain of calls is as slow as its sum, and as weak as its weakest link
rake: 8
symptom: A report takes ever longer, and fails whenever any one service is restarted.
cause: Each service calls the next and waits, and so does the user at the front.
fix: Answer 202 Accepted at once, do the work in the background, and hand out the result later.

subject: servers
params: { style: async, wait: 1s }
steps:
  - report: { style: $style }
  - report: { style: $style, outage: 30s }
expect:
  - report-holds: $wait
reproduce:
  faulty: { sync: { params: { style: sync } } }
  cured: { async: {} }
