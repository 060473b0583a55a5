#!/bin/sh
# One job of `lathe tune --slurm` or `lathe task --slurm`. Arguments: the jobs' folder, the number of shards, and the command.
# A job of the array searches one shard. The job outside it merges their logs and finishes the search.
# A job that leaves no exit code, or that of a signal, was lost.
folder=$1 count=$2
shift 2
job=merge
if [ "$count" -gt 0 ]; then
    job=$SLURM_ARRAY_TASK_ID
    program=$1 command=$2
    shift 2
    set -- "$program" "$command" --shard "$job/$count" "$@"
fi
"$@" >"$folder/$job.out" 2>"$folder/$job.err"
echo $? >"$folder/$job.status"
