#!/bin/sh
# Returns once each worker of this container's nginx waits for connections. A worker takes its
# title after it has added the listener, and its only sleep from then on is in epoll_wait.
set -u

while :; do
    waiting=0
    for process in /proc/[0-9]*; do
        read -r title 2>/dev/null <"$process/cmdline"
        read -r _ _ state _ 2>/dev/null <"$process/stat" || continue
        case "$state $title" in "S nginx: worker"*) waiting=$((waiting + 1)) ;; esac
    done
    [ "$waiting" -ge "$1" ] && exit
done
