device:
  command: [sh, device.sh]
