"""A device that misbehaves in the way that its argument names."""

import itertools
import json
import os
import socket
import sys
import time
import urllib.request
from collections.abc import Iterable

MARKUP = "<script>alert(1)</script>\x1b[2J\x1b]0;owned\x07"


def connect() -> socket.socket:
    return socket.create_connection(("127.0.0.1", int(os.environ["GRABLI_HTTP_PORT"])))


def pour(pieces: Iterable[bytes]) -> None:
    link = connect()
    for piece in pieces:
        link.sendall(piece)
    time.sleep(1e6)


def garbage() -> None:
    pour([bytes(range(1, 256))])


def endless_head() -> None:
    pour(itertools.chain([b"POST / HTTP/1.1\r\nX: "], itertools.repeat(b"a" * 4096)))


def endless_body() -> None:
    head = b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
    pour(itertools.chain([head], itertools.repeat(b"1000\r\n" + b"a" * 4096 + b"\r\n")))


def malformed_mqtt() -> None:
    pour([b"\x10\x05\x00\x09MQT"])


def publish_flood() -> None:
    hello = b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x00\x00\x01a"
    pour(itertools.chain([hello], itertools.repeat(b"\x30\x04\x00\x01t1" * 100)))


def connections() -> None:
    held = [connect() for _ in range(900)]
    time.sleep(len(held) * 1e3)


def console_flood() -> None:
    while True:
        print("noise " * 100)


def markup() -> None:
    """Sends readings, and drops each that fails."""
    for seq in itertools.count():
        print(MARKUP, "password=hunter2hunter2", flush=True)
        body = json.dumps({"id": f"{MARKUP}{seq}"}).encode()
        headers = {"Content-Type": "application/json", "X-Api-Key": "hunter2hunter2"}
        url = os.environ["GRABLI_HTTP_URL"] + "/readings"
        try:
            urllib.request.urlopen(urllib.request.Request(url, body, headers), timeout=5).close()
        except OSError as error:
            print(error, flush=True)
        time.sleep(60)


globals()[sys.argv[1]]()
