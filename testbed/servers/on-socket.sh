#!/bin/sh
# on-socket.sh SOCKET PORT SERVER...: runs a server that can only listen on TCP, behind a unix socket.
set -eu

socket=/run/grabli/$1
rm -f "$socket"
socat -b 262144 -lf /dev/null "UNIX-LISTEN:$socket,fork,mode=666,backlog=1024" "TCP:127.0.0.1:$2,nodelay" &
until [ -S "$socket" ]; do kill -0 $!; done
shift 2
exec "$@"
