device:
  command: [python3, device.py]
console:
  command: "^command: "
