from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retrellis.errors import FormatError, RetrellisError
from retrellis.formats.intervals import Interval
from retrellis.formats.timit import format_phn, read_phn


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("timit") / "a.phn"


def test_samples_become_seconds(path):
    path.write_bytes(b"0 4000 h#\r\n4000 8000 ax-h\r\n\r\n")
    assert read_phn(path, 16000) == [(0, 0.25, "h#"), (0.25, 0.5, "ax-h")]


@pytest.mark.parametrize("line", ["10 20", "0.5 1.5 a", "-1 5 a", "20 10 a", "0 1 a b", "a b c"])
def test_faults_name_their_line(path, line):
    path.write_text(f"0 10 a\n{line}\n")
    with pytest.raises(FormatError, match=r"a\.phn, line 2"):
        read_phn(path, 16000)


def test_empty_labels_are_gaps_and_white_space_is_refused():
    assert format_phn([Interval(0, 1, ""), Interval(1, 1.00004, "a")], 16000) == "16000 16001 a\n"
    with pytest.raises(RetrellisError, match="white space"):
        format_phn([Interval(0, 1, "a b")], 16000)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.sets(st.integers(0, 10**10), max_size=8),
    st.text("a#-ʃ1", min_size=1),
    st.sampled_from([8000, 16000, 22050, 44100]),
)
def test_round_trip(path, samples, label, sample_rate):
    text = "".join(f"{start} {end} {label}\n" for start, end in pairwise(sorted(samples)))
    path.write_bytes(text.encode())
    assert format_phn(read_phn(path, sample_rate), sample_rate) == text
