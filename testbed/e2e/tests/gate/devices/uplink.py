"""What the devices in this folder send with."""

import contextlib
import json
import os
import urllib.request


def post(path: str, body: dict[str, int]) -> bool:
    with contextlib.suppress(OSError):
        url = os.environ["GRABLI_HTTP_URL"] + path
        urllib.request.urlopen(url, json.dumps(body).encode(), timeout=5).close()
        return True
    return False
