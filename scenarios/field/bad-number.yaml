title: An unusual value comes out wrong
symptom: >-
  Half a degree below zero is reported as above it, or a broken sensor makes every body invalid.
cause: >-
  The whole part of −0.50 is 0, which has no sign. printf writes a failed read as `nan`, which JSON
  does not have.
fix: >-
  Print the sign by itself, take the magnitude in an unsigned type, and send null for a failed read.

needs: [sensor]
steps:
  - boot: { sensor: negative }
  - wait: { sent: 1 }
  - boot: { sensor: lowest }
  - wait: { sent: 1 }
  - boot: { sensor: failed }
  - wait: { time: $fault }
expect: [well-formed, numbers-intact]
reproduce: { options: "temp=${GRABLI_SENSOR}", defect: [loses-sign, prints-nan] }
