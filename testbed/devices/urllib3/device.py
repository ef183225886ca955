#!/usr/bin/env python3
"""Posts a reading a minute with urllib3's Retry.

Retry leaves POST out unless told otherwise. Allowing it is safe here, since every attempt at a
reading carries the same Idempotency-Key. Retry obeys Retry-After, and by default has no jitter.
"""

import itertools
import os
import time
import uuid

import urllib3

INTERVAL_SECONDS = 60


def main() -> None:
    url = os.environ["GRABLI_HTTP_URL"] + "/v1/readings"
    name = os.environ["GRABLI_DEVICE_NAME"]
    retry = urllib3.Retry(
        total=None,
        allowed_methods={"POST"},
        status_forcelist={408, 429, *range(500, 600)},
        backoff_factor=1,
        backoff_max=300,
    )
    http = urllib3.PoolManager(retries=retry, timeout=10)

    for seq in itertools.count(1):
        print(f"reading {seq}", flush=True)
        response = http.request(
            "POST",
            url,
            json={"device": name, "seq": seq, "temp": 21.5},
            headers={"Idempotency-Key": str(uuid.uuid4())},
            redirect=False,
        )
        if response.status >= 300:
            print(f"gave up on {seq}: status {response.status}", flush=True)
        time.sleep(INTERVAL_SECONDS)


if __name__ == "__main__":
    main()
