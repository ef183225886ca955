#!/usr/bin/env python3
"""A bicycle lock with an API of its own: it long-polls for orders, and reports its battery.

It opens once for each order, but remembers the orders in RAM alone.
"""

import http.client
import itertools
import json
import os
import random
import threading
import time
import urllib.request
import uuid

API = os.environ["GRABLI_HTTP_URL"] + "/api/v2"
LOCK = f"{API}/locks/{os.environ['GRABLI_DEVICE_ID']}"
INTERVAL_SECONDS = 60
# The backend holds a poll for 25 s.
TIMEOUT_SECONDS = 35


def call(method: str, url: str, body: dict[str, object] | None = None) -> bytes:
    """Repeats the request, with backoff and jitter, until it succeeds."""
    request = urllib.request.Request(
        url,
        data=None if body is None else json.dumps(body).encode(),
        headers={"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())},
        method=method,
    )
    ceiling = 1.0
    while True:
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
                return bytes(reply.read())
        except (OSError, http.client.HTTPException):
            time.sleep(random.uniform(0, ceiling))
            ceiling = min(2 * ceiling, 120)


def take_orders() -> None:
    done: set[str] = set()
    while True:
        for order in json.loads(call("GET", f"{LOCK}/orders"))["orders"]:
            ref = order["ref"]
            if order["do"] == "open" and ref not in done:
                done.add(ref)
                print(f"opened for {ref}", flush=True)
                call("POST", f"{LOCK}/rides", {"order": ref})
            call("PUT", f"{API}/orders/{ref}/receipt", {"result": "ok"})
            print("receipt sent", flush=True)


def main() -> None:
    threading.Thread(target=take_orders, daemon=True).start()
    for seq in itertools.count(1):
        call("POST", f"{LOCK}/battery", {"seq": seq, "percent": 87})
        time.sleep(INTERVAL_SECONDS)


if __name__ == "__main__":
    main()
