"""Posts a reading a minute over TLS 1.2 on OpenSSL, set up as its argument says."""

import itertools
import os
import ssl
import sys
import time
import urllib.request

context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.maximum_version = ssl.TLSVersion.TLSv1_2
if sys.argv[1] != "no-ca":
    context.load_verify_locations(os.environ["GRABLI_CA_FILE"])
if sys.argv[1] == "old-cipher":
    context.set_ciphers("AES128-SHA")
if sys.argv[1] == "client-certificate":
    context.load_cert_chain("unit.pem", "unit.key")

for seq in itertools.count():
    try:
        url, body = os.environ["GRABLI_HTTPS_URL"], b'{"seq":%d}' % seq
        urllib.request.urlopen(url, body, timeout=5, context=context).close()
    except OSError as error:
        print(error, flush=True)
    time.sleep(60)
