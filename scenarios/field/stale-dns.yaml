title: The device keeps dialling an old address
symptom: After the server moves, only devices that happen to reboot come back.
cause: The name is resolved once, at start.
fix: Resolve the name again when its TTL ends, and after every failed connect.

needs: [firmware, dns]
steps:
  - wait: { stored: 2 }
  - move-server
  - recover
expect: [recovers]
reproduce: { device: qemu, defect: caches-dns }
