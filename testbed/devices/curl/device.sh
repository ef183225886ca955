#!/bin/sh
# Posts a reading a minute with `curl --retry`.
#
# curl retries a timeout, 408, 429, 500, 502, 503 and 504, after 1 s and then twice as long each
# time, with no jitter. It obeys Retry-After. It does not retry a connection that was cut.
set -eu

seq=0
while true; do
    seq=$((seq + 1))
    body=$(printf '{"device":"%s","seq":%d,"temp":21.5}' "$GRABLI_DEVICE_ID" "$seq")
    echo "reading $seq"
    curl --silent --show-error --fail --output /dev/null --max-time 10 --retry 10 \
        --header 'Content-Type: application/json' --data-binary "$body" \
        "$GRABLI_HTTP_URL/v1/readings" || echo "gave up on $seq"
    sleep 60
done
