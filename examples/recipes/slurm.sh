#!/bin/sh
# sbatch slurm.sh JOSTLE-RUN-ARGUMENTS...
# Each task of the array searches one shard. Afterwards: jostle report jostle-out
#SBATCH --array=1-16
#SBATCH --cpus-per-task=4
#SBATCH --time=00:15:00
exec jostle run --time 10m --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" "$@"
