#!/bin/sh
# Three processes add rows to one database.
set -eu
folder=$(mktemp -d)
sqlite3 "$folder/db" 'pragma journal_mode=wal; create table t(a)'
writers=
for value in 1 2 3; do
    sqlite3 -bail -cmd '.timeout 60000' "$folder/db" \
        "insert into t values($value); insert into t values($value)" &
    writers="$writers $!"
done
for writer in $writers; do wait "$writer"; done
rows=$(sqlite3 "$folder/db" 'select count(*) from t')
rm -r "$folder"
test "$rows" = 6
