import gzip
import math

import numpy as np
import pytest

from retrellis.errors import FormatError
from retrellis.formats.arpa import read_arpa

MODEL = """Prose may mention \\data\\
ngram 1=nr
\\1-grams:

\\data\\
ngram 1=4
ngram  2 =  2
ngram 3=1

\\1-grams:
-99\t<s>\t-0.5
-1 </s>
-inf thé\u00a0vert  0.25
-2 7 -99

\\2-grams:
-0.5 <s> 7
-0.25 7 7 -1

\\3-grams:
0 <s> 7 </s>
\\end\\
"""


def read(tmp_path, content, **options):
    (tmp_path / "lm").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_arpa(tmp_path / "lm", **options)


@pytest.mark.parametrize(
    "content",
    [
        MODEL,
        gzip.compress(MODEL.encode()),
        MODEL.replace("\n", " \r\n").encode("utf-16"),
        MODEL[MODEL.index("\n\\data") + 1 :].rstrip().encode("utf-8-sig"),
    ],
    ids=["plain", "gzip", "utf-16", "bom"],
)
def test_a_trigram_model(tmp_path, content):
    words, orders = read(tmp_path, content)
    assert words == ["<s>", "</s>", "thé\u00a0vert", "7"]
    ids = [[[0], [1], [2], [3]], [[0, 3], [3, 3]], [[0, 3, 1]]]
    assert [one.ids.tolist() for one in orders] == ids
    assert orders[0].log_probs / math.log(10) == pytest.approx([-99, -1, -math.inf, -2])
    assert orders[0].backoffs / math.log(10) == pytest.approx([-0.5, 0, 0.25, -99])
    assert orders[1].backoffs / math.log(10) == pytest.approx([0, -1])
    assert [part.dtype for part in orders[2]] == [np.int32, np.float32, np.float32]


def test_empty_orders_are_dropped(tmp_path):
    text = "\\data\\\nngram 1=1\nngram 2=0\nngram 3=0\n\\1-grams:\n0 a\n\\2-grams:\n\\end\\\n"
    assert len(read(tmp_path, text).orders) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ngram 3=1", "ngram 3=1\nngram 4=1", "line 5: this is a 4-gram model"),
        ("ngram 3=1", "ngram 3=9000000", "9,000,006 n-grams.*prune"),
        ("ngram 3=1", "ngram 3=2", "line 20: there are 1 3-grams.*announces 2"),
        ("7 </s>\n\\end\\\n", "", "line 21: .*cut short"),
        ("<s> 7\n", "<s> tea\n", "line 17: the word 'tea' has no unigram"),
        ("7 7 -1", "<s> 7", "line 18: this 2-gram is on line 17 too"),
        ("-1 </s>", "-1 <s>", "line 12: this 1-gram is on line 11 too"),
        ("-1 </s>", "nan </s>", "line 12: expected a log probability"),
        ("-1 </s>", "0.5 </s>", "line 12: expected a log probability"),
        ("-0.5 <s> 7", "-0.5 <s>", "line 17: .*2 words"),
        ("\\3-grams", "\\2-grams", "line 20: this heading is out of place"),
        ("\n\\data\\", "", "an ARPA model has a line"),
    ],
)
def test_faults(tmp_path, old, new, message):
    with pytest.raises(FormatError, match=message) as fault:
        read(tmp_path, gzip.compress(MODEL.replace(old, new).encode()))
    assert str(fault.value).startswith(str(tmp_path / "lm"))


def test_a_large_model_is_refused_before_it_is_unpacked(tmp_path):
    cut = gzip.compress((MODEL + "".join(map(str, range(100_000)))).encode())[:-100]
    with pytest.raises(FormatError, match="at most 6 "):
        read(tmp_path, cut, max_ngrams=6)
    with pytest.raises(FormatError, match="gzip is cut"):
        read(tmp_path, cut)


@pytest.mark.parametrize("content", [b"", bytes(range(256))])
def test_what_is_no_model(tmp_path, content):
    with pytest.raises(FormatError):
        read(tmp_path, content)
