device:
  command: [python3, device.py]
