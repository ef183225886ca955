"""Sends a heartbeat every 4 min, and a reading every 40. The argument says how it retries."""

import random
import sys
import time

from uplink import post

INTERVAL = 2400


def delay() -> float:
    return {"jitter": random.uniform(1, 300), "constant": 10, "never": INTERVAL}[sys.argv[1]]


start = time.monotonic()
heartbeat = retry = 0.0
sent = 0
while True:
    now = time.monotonic() - start
    if now >= heartbeat:
        post("/heartbeat", {"uptime": int(now)})
        heartbeat += 240
    if now >= max(retry, sent * INTERVAL):
        if post("/readings", {"seq": sent}):
            sent += 1
        else:
            retry = now + delay()
    time.sleep(max(0.01, start + min(heartbeat, max(retry, sent * INTERVAL)) - time.monotonic()))
