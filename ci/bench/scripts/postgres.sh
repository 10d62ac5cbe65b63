#!/bin/sh
# Two clients make five transactions each. Usage, not as root: postgres.sh PORT [prepare]
set -eu
export PGHOST=127.0.0.1 PGPORT="$1" PGUSER=postgres PGSSLMODE=disable PGGSSENCMODE=disable
if [ $# = 2 ]; then
    initdb -D database -A trust -U postgres --no-sync --wal-segsize=1
fi
postgres -D database -h $PGHOST -k '' -c shared_buffers=16MB -c fsync=off &
server=$!
until pg_isready -q; do sleep 0.05; done
if [ $# = 2 ]; then
    pgbench -i -q
else
    pgbench -n -c 2 -j 2 -t 5
fi
kill -INT $server
wait $server
