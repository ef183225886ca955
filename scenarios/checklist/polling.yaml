title: The device keeps asking whether there is news
rake: 9
symptom: The server is busy, data plans run out and batteries drain, while nothing happens.
cause: A poll every 10 s is 8,640 requests a day for each device, and nearly all come back empty.
fix: >-
  Subscribe over MQTT or hold a long poll, and let the server speak when it has something to say.

params: { watch: 1h, budget: 1500 }
steps:
  - wait: { stored: 1 }
  - wait: { time: $watch }
expect:
  - polls-within: $budget
reproduce:
  options: interval=10m
  params: { watch: 24h }
  faulty: { poll: { options: commands=poll } }
  cured: { subscribe: { options: transport=mqtt commands=subscribe } }
