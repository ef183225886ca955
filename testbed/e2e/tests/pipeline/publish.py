"""publish.py PORT 4|5 TOPIC PAYLOAD: one PUBLISH at QoS 1. Prints the PUBACK's reason or `closed`."""

import queue
import sys

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

port, version, topic, payload = sys.argv[1:]
outcome: queue.Queue[str] = queue.Queue()
client = Client(
    CallbackAPIVersion.VERSION2,
    client_id="paho",
    protocol=MQTTProtocolVersion(int(version)),
    reconnect_on_failure=False,
)
client.on_connect = lambda *_: client.publish(topic, payload, qos=1)
client.on_publish = lambda _client, _data, _id, reason, _properties: outcome.put(str(reason))
client.on_disconnect = lambda *_: outcome.put("closed")
client.connect("127.0.0.1", int(port))
client.loop_start()
print(outcome.get(timeout=60))
