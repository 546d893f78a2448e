import numpy as np
import pytest
from support import GOLDEN

import retrellis
from retrellis.alignment.record import Alignment
from retrellis.alignment.trust import Standard


def is_doubtful(gaps, standard, is_seen):
    """Each phone is a word of a tenth of a second."""
    spec, count = retrellis.load(GOLDEN / "version1/model.safetensors").spec, len(gaps)
    edges, confidence = 1600 * np.arange(count + 1), np.exp(-np.array(gaps))
    alignment = Alignment(np.ones(count, int), np.arange(count), edges, confidence)
    return standard.applied(is_seen=is_seen).judge(alignment, ["a"] * count, spec).is_doubtful


@pytest.mark.parametrize("is_seen", [True, False])
def test_a_verdict_is_more_lenient_than_training_unless_training_used_nothing(is_seen):
    fitting, odd = [0.1] * 5, [1.7] * 4
    assert not is_doubtful(fitting + odd + fitting, Standard(), is_seen)
    assert is_doubtful(fitting + 2 * odd + 2 * fitting, Standard(), is_seen)
    assert is_doubtful((fitting + odd) * 4, Standard(), is_seen)


def test_the_limit_rises_with_the_misfit_of_unseen_speech():
    gaps = [0.1] * 10 + [1.7] * 6 + [0.1] * 10
    assert is_doubtful(gaps, Standard(), True) and not is_doubtful(gaps, Standard(unseen=2), True)
