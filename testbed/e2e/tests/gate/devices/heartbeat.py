"""Sends a heartbeat every 7 s and a reading a minute, which each attempt stamps anew."""

import itertools
import time

from uplink import post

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
