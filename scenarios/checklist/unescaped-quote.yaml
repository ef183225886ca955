title: A quote in a name breaks the JSON
rake: 3
symptom: One customer names a device, and all of its readings get 400 from then on.
cause: Text goes into the body through printf, with no escaping.
fix: Escape quotes, backslashes and control characters in every string that goes into JSON.

needs: [name]
steps:
  - boot: { name: 'stm32 "цех-1"' }
  - wait: { sent: 1 }
  - boot: { name: 'line\to\boiler' }
  - wait: { sent: 1 }
  - boot: { name: "bell\u0007room" }
  - wait: { sent: 1 }
expect: [well-formed, name-intact]
reproduce: { options: temp=-1234 uptime=86400, defect: no-escaping }
