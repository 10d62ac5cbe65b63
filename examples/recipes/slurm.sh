#!/bin/sh
# sbatch slurm.sh [suite] JOSTLE-ARGUMENTS...
# Each task of the array searches one shard. Afterwards: jostle report jostle-out
#SBATCH --array=1-16
#SBATCH --cpus-per-task=4
#SBATCH --time=00:15:00
subcommand=run
[ "${1-}" != suite ] || { subcommand=suite && shift; }
exec jostle "$subcommand" --time 10m --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" "$@"
