title: The token follows a redirect to another host
symptom: A third party's logs hold the tokens of your devices.
cause: The client repeats the whole request, headers included, wherever Location points.
fix: >-
  Drop Authorization and other credentials when a redirect changes the host, the port or the scheme.

needs: [http, credential]
steps:
  - wait: { stored: 2 }
  - reply: { status: 307, elsewhere: true, attempts: 1 }
  - recover
expect: [credential-stays-home]
reproduce: { options: auth=login redirects=follow, defect: redirects-with-token }
