title: A group event misses the devices that are offline
symptom: A recall reaches most of the fleet, and nobody can say which devices it missed.
cause: The hub hands the event to the connections that it has, and keeps nothing for the others.
fix: Make a delivery for each member, and keep it until that member's OK comes or it expires.

subject: servers
needs: [commands]
params: { hub: durable, members: 1000, recovery: 5m }
steps:
  - hub: $hub
  - wait: { stored: 2 }
  - broadcast: { members: $members, late: 150, gone: 100, mute: 50 }
  - await-outcome
expect: [group-reached]
reproduce:
  options: commands=hub
  faulty: { skips-offline: { params: { hub: skips-offline } } }
  cured: { http: {}, mqtt: { options: transport=mqtt } }
