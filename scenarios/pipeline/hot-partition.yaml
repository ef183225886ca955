title: A few busy devices make one partition hot
symptom: One broker and one consumer fall behind, while the others idle.
cause: Records are keyed by device, and devices are not equally busy.
fix: Choose the partition by the millisecond of arrival, and let readers order by the device's own numbers.

subject: servers
params: { gateway: sound, percent: 130 }
steps:
  - gateway: { setup: $gateway }
  - send: { name: test-car, devices: 2, messages: 200, every: 250ms }
  - send: { name: car, devices: 40, messages: 2, every: 25s }
  - read-back
expect:
  - partitions-even: $percent
  - acks-are-durable
reproduce:
  device: host
  faulty: { keyed-by-device: { params: { gateway: keyed-by-device } } }
