import numpy as np

from retrellis.corpus.blocks import blocks_by_hash, make_shards
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.utterance import Utterance


def blocks(count):
    utterances = [Utterance(f"u{number}", number, "", None, None) for number in range(count)]
    return {frozenset(u.id for u in block) for block in blocks_by_hash(utterances, [5] * count)}


def test_a_new_recording_changes_at_most_one_block():
    for count in range(1, 300, 7):
        before, after = blocks(count), blocks(count + 1)
        assert len(before - after) <= 1 and sum(map(len, after)) == count + 1
    assert len(after) > 4


def test_shards_share_the_blocks_evenly():
    seconds = np.random.default_rng(0).uniform(100, 1000, 50)
    shards = make_shards(seconds.tolist(), 4)
    assert sorted(block for shard in shards for block in shard) == list(range(50))
    assert np.ptp([seconds[shard].sum() for shard in shards]) < seconds.max()
    assert make_shards([1, 1], 8) == [[0], [1]]


def test_a_file_is_read_again_only_when_it_may_have_changed(tmp_path, monkeypatch):
    (file := tmp_path / "file").write_text("one")
    readings = []

    def ask():
        cache = FileCache(tmp_path / "cache.json")
        answer = cache.get("text", [file], lambda: readings.append(1) or file.read_text())
        cache.save()
        return answer

    monkeypatch.setattr("time.time_ns", lambda: file.stat().st_ctime_ns)
    assert (ask(), ask(), len(readings)) == ("one", "one", 2)  # too fresh to trust
    monkeypatch.setattr("time.time_ns", lambda: file.stat().st_ctime_ns + 10**9)
    assert (ask(), ask(), len(readings)) == ("one", "one", 3)
    file.write_text("other")
    assert ask() == "other"
