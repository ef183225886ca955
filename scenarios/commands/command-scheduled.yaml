title: A restart of the hub loses its delayed and cron events
symptom: After a deployment, the locks that should close at night stay open.
cause: The schedule is a timer in the hub's memory.
fix: Keep each event's next time in the database, and move it on in the transaction that fires it.

subject: servers
needs: [commands]
params: { hub: durable }
steps:
  - hub: $hub
  - wait: { stored: 1 }
  - publish: { every_minutes: 2 }
  - publish: { delay: 5m }
  - wait: { time: 3m }
  - restart-hub
  - wait: { time: 4m }
  - await-outcome
expect: [on-schedule]
reproduce:
  options: commands=hub
  faulty:
    http-in-memory: { params: { hub: in-memory } }
    mqtt-in-memory: { options: transport=mqtt, params: { hub: in-memory } }
  cured: { http: {}, mqtt: { options: transport=mqtt } }
