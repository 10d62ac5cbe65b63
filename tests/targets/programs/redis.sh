#!/bin/sh
# Starts a server on port $1, has two clients count at once, and saves in the background.
set -e
port=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
client() { redis-cli -h 127.0.0.1 -p "$port" "$@"; }
redis-server --bind 127.0.0.1 --port "$port" >log &
until grep -qs 'Ready to accept' log; do sleep 0.05; done
client -r 20 incr counter >/dev/null &
other=$!
client -r 20 incr counter >/dev/null
wait "$other"
client bgsave >/dev/null
until [ -f dump.rdb ]; do sleep 0.05; done
client get counter
client shutdown nosave
wait
