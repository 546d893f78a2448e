import json

from retrellis.export.receipts import describe_run
from retrellis.ownership import Receipt


def last_lines(results, **changes):
    summary = json.loads((results / "summary.json").read_text())
    return describe_run(summary | changes, Receipt(), results)


def test_unknown_words_are_counted_by_type_and_by_token(trained):
    assert "(1 word, used 3 times)" in last_lines(trained, unknown_words={"zork": 3})


def test_a_run_without_text_doubts_labels_and_not_transcripts(trained):
    assert "Transcripts that may be wrong: 2" in last_lines(trained, doubtful=2)
    assert "whose labels may be wrong: 2" in last_lines(trained, doubtful=2, sentences=0)
