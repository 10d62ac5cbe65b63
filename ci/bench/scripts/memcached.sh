#!/bin/bash
# Two clients count up one key, each over a connection of its own. Usage: memcached.sh PORT
set -eu
port=$1
# The thread that grows the hash table takes a spurious wakeup for an order, and can then deadlock.
memcached --user="$(id -un)" --listen=127.0.0.1 --port="$port" --threads=2 -o no_hashexpand &
server=$!
until { exec 3<>"/dev/tcp/127.0.0.1/$port"; } 2>/dev/null; do sleep 0.01; done
printf 'set n 0 0 1\r\n0\r\n' >&3
read -r _ <&3

count() {
    exec 4<>"/dev/tcp/127.0.0.1/$port"
    for _ in {1..20}; do
        printf 'incr n 1\r\n' >&4
        read -r _ <&4
    done
}
count &
first=$!
count &
wait $first $!

printf 'incr n 0\r\n' >&3
read -r total <&3
kill $server
wait $server
test "$total" = $'40\r'
