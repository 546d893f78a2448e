# Run jobs in the slots of the experiment's `hosts`, which must share its folders and this Python.
executor: cluster-sync
cluster-sync-submit-cmd: 'exec "$RETRELLIS_PYTHON" -P -m retrellis.cli.submit'
jobs: 200
retries: 2
latency-wait: 60
seconds-between-status-checks: 1
max-status-checks-per-second: 100
