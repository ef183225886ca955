device:
  firmware: build/lwip-mps2-an385.elf
  board: mps2-an385
  # What a factory would write into each unit.
  memory:
    - { symbol: device_id, text: "${GRABLI_DEVICE_ID}" }
    - { symbol: device_name, text: "${GRABLI_DEVICE_NAME}" }
  # What a battery would keep.
  retained: { symbol: backup_ram }
telemetry:
  buffer: 512
