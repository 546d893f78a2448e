# Submit jobs to Slurm. The experiment's `slurm` setting gives the account, partitions and limits.
executor: slurm
jobs: 200
retries: 2
latency-wait: 60
default-resources: []
# Otherwise a shell here would expand the `$` in paths and in `remote_env_script`.
slurm-pass-command-as-script: true

# squeue works where accounting is off too. The plugin waits longer by itself while nothing ends,
# so the workflow turns to sacct where MinJobAge is too short for that.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 2
seconds-between-status-checks: 2
