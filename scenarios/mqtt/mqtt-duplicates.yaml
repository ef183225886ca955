title: A message that is sent again cannot be recognised
symptom: After a bad connection, some readings are stored twice.
cause: >-
  QoS 1 delivers at least once. The copy got a new number, so the backend takes it for a new
  reading.
fix: Number a reading once, when it is taken. On MQTT 5, send it again only after a reconnect.

needs: [mqtt, acknowledged]
steps:
  - wait: { stored: 2 }
  - cut: { at: reply, attempts: 1 }
  - recover
  - delay: { by: 30s, attempts: 1 }
  - recover
expect: [nothing-duplicated, mqtt-conforms]
reproduce:
  options: transport=mqtt
  defect: mqtt-restamps
  faulty: { resends-live: { options: mqtt-version=5 defect=mqtt-resends-live } }
  cured: { correct: {}, version-5-qos-2: { options: mqtt-version=5 qos=2 session=persistent } }
