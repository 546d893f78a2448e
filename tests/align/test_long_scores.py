import tempfile
from unittest import mock

import in_process
import numpy as np
import pytest
from support import IDS, LEXICON, copy_corpus

from retrellis import spool
from retrellis.align import forced_aligner, long_scores
from retrellis.align.long_scores import LongScores
from retrellis.inference.batcher import ModelInput


class Echo:
    """A model whose scores are its features, in pieces of 7 frames."""

    num_scored = 0

    def stream_scores(self, input, threads, frames):
        for first in frames[::7]:
            piece = input.features[first : min(first + 7, frames.stop)]
            self.num_scored += len(piece)
            yield piece


@pytest.mark.parametrize(("num_fitting", "num_kept"), [(0, 0), (20, 14), (30, 30)])
def test_any_frames_are_streamed_and_only_those_beyond_the_limit_are_scored_again(
    monkeypatch, num_fitting, num_kept
):
    features, model = np.arange(60, dtype=np.float32).reshape(30, 2), Echo()
    monkeypatch.setattr(long_scores, "_MAX_KEPT_BYTES", features[:num_fitting].nbytes)
    scores = LongScores(model, ModelInput(features), 1)
    for start in range(30):
        for stop in range(start + 1, 31):
            model.num_scored = 0
            pieces = list(scores(range(start, stop)))
            assert all(map(len, pieces))
            assert np.array_equal(np.concatenate(pieces), features[start:stop])
            assert model.num_scored == max(stop - max(start, num_kept), 0)


def test_a_run_keeps_the_scores_in_ldir(tmp_path):
    copy_corpus(tmp_path / "corpus", IDS[:1])
    settings = {"lexicon": LEXICON, "schedule": [], "basedir": tmp_path, "ldir": "local"}
    with (
        mock.patch.object(forced_aligner, "_MAX_SHORT_FRAMES", 0),
        mock.patch.object(spool, "_BYTES_IN_MEMORY", 1),
        mock.patch.object(tempfile, "TemporaryFile", wraps=tempfile.TemporaryFile) as opening,
    ):
        in_process.run(corpus=tmp_path / "corpus", **settings)
    assert {call.kwargs["dir"] for call in opening.mock_calls} == {str(tmp_path / "local")}
