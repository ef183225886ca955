"""Sends a heartbeat every 7 s and a reading a minute, which each attempt stamps anew."""

import contextlib
import itertools
import json
import os
import time
import urllib.request


def post(path: str, body: dict[str, int]) -> bool:
    with contextlib.suppress(OSError):
        url = os.environ["GRABLI_HTTP_URL"] + path
        urllib.request.urlopen(url, json.dumps(body).encode(), timeout=5).close()
        return True
    return False


unsent: list[int] = []
for second in itertools.count():
    if second % 60 == 0:
        unsent.append(int(time.time()))
    if second % 7 == 1:
        post("/heartbeat", {"uptime": second})
    while second % 5 == 0 and unsent:
        if not post("/readings", {"at": int(time.time()), "taken": unsent[0]}):
            break
        unsent.pop(0)
    time.sleep(1)
