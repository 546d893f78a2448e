import os

from cluster.daemons import FOLDER

# They need the daemons that `make test-cluster` starts.
collect_ignore_glob = [] if FOLDER in os.environ else ["test_*.py"]
