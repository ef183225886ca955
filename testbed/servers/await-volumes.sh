#!/bin/bash
# Returns once SeaweedFS takes uploads. If it makes a volume in its first 15 s, it then refuses them
# for the rest of that time. So this has it make one, and waits until it can make another.
set -u

has_room() {
    exec 3<>/dev/tcp/127.0.0.1/9333 || return
    printf 'GET /dir/assign?collection=%s HTTP/1.0\r\n\r\n' "$1" >&3
    grep -q '"fid"' <&3
}

for collection in first second; do
    until has_room "$collection"; do sleep 0.2; done
done
