#!/bin/sh
# Usage: parallel.sh SHARDS [suite] JOSTLE-ARGUMENTS...
# Searches disjoint shards with GNU parallel, then reports each cause once. To use other machines
# that share this folder, set PARALLEL='--sshloginfile hosts --workdir .'.
set -u
shards=$1
shift
subcommand=run
[ "${1-}" != suite ] || { subcommand=suite && shift; }

# parallel's own status is a count of jobs, so the worst of theirs comes from its log.
seq "$shards" | parallel --quote --joblog jostle-shards.log \
    jostle "$subcommand" --jobs 1 --shard "{}/$shards" --out jostle-out "$@"

[ ! -d jostle-out ] || jostle report jostle-out
exit "$(awk 'NR > 1 && $7 > worst { worst = $7 } END { print worst + 0 }' jostle-shards.log)"
