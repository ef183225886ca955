title: Letters are counted as bytes
rake: 4
symptom: Devices with names outside ASCII get 400, or hang until a timeout.
cause: >-
  Content-Length counts characters, or a name that is too long is cut in the middle of a UTF-8
  letter.
fix: Count the bytes of the encoded body, and cut text only before a byte that starts a letter.

needs: [name]
params:
  # Two bytes a letter. With and without one more byte in front, any cut hits the middle of one.
  long_name: цццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццццц
steps:
  - boot: { name: котельная }
  - wait: { sent: 1 }
  - boot: { name: $long_name$long_name }
  - wait: { sent: 1 }
  - boot: { name: 1$long_name$long_name }
  - wait: { sent: 1 }
expect: [well-formed, name-intact]
reproduce: { defect: [counts-letters, cuts-mid-letter] }
