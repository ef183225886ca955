device:
  command: [python3, device.py]
telemetry:
  paths: /api/v2/locks/*/battery
backend:
  routes:
    - { path: /api/v2/locks/*/orders, reply: { body: '{"orders":[]}' } }
commands:
  poll: { path: /api/v2/locks/*/orders, hold: 25s }
  body: '{"orders":[{"ref":"${ID}","do":"open"}]}'
  acted: { console: 'opened for (?<id>\w+)' }
  ok: { wire: '/orders/(?<id>\w+)/receipt' }
