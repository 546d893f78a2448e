import os

# As in a job. It must be set before numpy and torch are imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import in_process
import pytest
from support import CORPUS, LEXICON, QUICK


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Gaussians' results on the demo corpus, with its features. Tests must not change them."""
    basedir = tmp_path_factory.mktemp("trained")
    return in_process.run(
        corpus=CORPUS, lexicon=LEXICON, basedir=basedir, schedule=QUICK, export_features=True
    )
