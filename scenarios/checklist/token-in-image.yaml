title: A credential is compiled into the image
symptom: Whoever reads one unit, or one update file, can act as the whole fleet.
cause: A token, a password or a private key is a constant in the source.
fix: >-
  Give each unit its own secret at the factory, in protected storage, and get short-lived tokens
  with it.

needs: [image]
steps:
  - wait: { stored: 1 }
expect: [image-clean]
reproduce:
  options: tls=yes
  defect: compiled-token
  cured: { login: { options: auth=login } }
