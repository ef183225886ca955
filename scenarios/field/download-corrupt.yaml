title: A damaged download is accepted
symptom: A few units never start again after an update.
cause: A download that has the right length is taken to have the right bytes.
fix: Hash the whole file, and compare before anything is installed.

needs: [download]
steps:
  - cut: { on: download, at: mid-reply, attempts: 1 }
  - corrupt: { attempts: 1 }
  - wait: { time: $recovery }
expect: [download-verified]
reproduce: { options: download=yes, defect: skips-hash }
