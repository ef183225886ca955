#!/usr/bin/env python3
"""Publishes a reading a minute at QoS 1 with paho-mqtt, and listens for commands.

paho's thread reconnects after 1 s, doubling to 120 s, with no jitter. It keeps unacknowledged
messages in memory and sends them again. It does not resubscribe, so on_connect does.
"""

import itertools
import json
import os
import time

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

INTERVAL_SECONDS = 60


def on_connect(
    client: Client,
    device_id: str,
    _flags: ConnectFlags,
    reason: ReasonCode,
    _properties: Properties | None,
) -> None:
    print(f"connect: {reason}", flush=True)
    if not reason.is_failure:
        client.subscribe(f"devices/{device_id}/commands", qos=1)


def on_message(_client: Client, _device_id: str, message: MQTTMessage) -> None:
    print(f"command: {message.payload[:80]!r}", flush=True)


def main() -> None:
    device_id = os.environ["GRABLI_DEVICE_ID"]
    name = os.environ["GRABLI_DEVICE_NAME"]
    client = Client(CallbackAPIVersion.VERSION2, client_id=device_id, userdata=device_id)
    client.on_connect = on_connect
    client.on_message = on_message
    client.connect_async(os.environ["GRABLI_MQTT_HOST"], int(os.environ["GRABLI_MQTT_PORT"]))
    client.loop_start()

    for seq in itertools.count(1):
        print(f"reading {seq}", flush=True)
        reading = json.dumps({"device": name, "seq": seq, "temp": 21.5})
        client.publish(f"devices/{device_id}/readings", reading, qos=1)
        time.sleep(INTERVAL_SECONDS)


if __name__ == "__main__":
    main()
