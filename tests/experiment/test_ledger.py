import pytest

from retrellis.experiment.finishing.ledger import Publisher


def publish(folder, files, *, crash=False):
    with Publisher(folder / ".published") as publisher:
        for name, text in files.items():
            with publisher.open(folder / name) as stream:
                stream.write(text.encode())
        if crash:
            raise KeyboardInterrupt
    return publisher.kept


def contents(folder):
    return {path.name: path.read_text() for path in folder.rglob("[!.]*") if path.is_file()}


def test_only_files_that_are_ours_are_replaced_or_removed(tmp_path):
    publish(tmp_path, {"a": "1", "b": "1", "sub/c": "1", "d": "1"})
    for name in ("b", "d", "theirs"):
        (tmp_path / name).write_text("edited")
    for _ in range(2):
        assert publish(tmp_path, {"a": "2", "b": "2"}) == ["b", "d"]
        assert contents(tmp_path) == {"a": "2", "b": "edited", "d": "edited", "theirs": "edited"}
    assert not (tmp_path / "sub").exists()


def test_a_crash_makes_nothing_look_edited(tmp_path):
    publish(tmp_path, {"a": "1", "b": "1"})
    with pytest.raises(KeyboardInterrupt):
        publish(tmp_path, {"a": "2"}, crash=True)
    assert publish(tmp_path, {"a": "3", "b": "3"}) == []
    assert contents(tmp_path) == {"a": "3", "b": "3"}


def test_without_the_ledger_nothing_is_overwritten(tmp_path):
    publish(tmp_path, {"a": "1"})
    (tmp_path / ".published").unlink()
    assert publish(tmp_path, {"a": "2"}) == ["a"]
