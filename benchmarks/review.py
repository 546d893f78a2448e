"""Time opening, listing, searching and editing in a review. The edits go to a temporary folder."""

import argparse
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from retrellis.cli.align import align_to_folder
from retrellis.export.names import SENTENCES, TABLE, VERDICTS
from retrellis.process import tune_process
from retrellis.review.session import Edit, Review
from retrellis.review.tables import RowQuery

DEMO = Path(__file__).parents[1] / "demo"
NUDGE = 0.002  # seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a run's results, or what align wrote")
    parser.add_argument(
        "--grow",
        type=int,
        metavar="UTTERANCES",
        help="first make RESULTS: what align writes for the demo, repeated to this size",
    )
    arguments = parser.parse_args()
    tune_process()  # as the command does
    if arguments.grow:
        make_results(arguments.results, arguments.grow)
    with tempfile.TemporaryDirectory() as folder:
        with timed("open the results"):
            review = Review(arguments.results, Path(folder))
        with timed(f"list {len(review.sentences)} sentences"):
            rows = review.sentences.page(RowQuery())["rows"]
        worst = next(row for row in rows if row["verdict"] in ("doubtful", "ok"))
        number, span = worst["number"], (worst["start"], worst["end"])
        with timed("list the recordings, meanwhile"):
            review.wait()
        with timed("read the worst sentence"):
            tiers = review.tiers(number, span)
        searches = {
            "all": worst["utterance"],
            "word": tiers["words"][0]["label"],
            "phone": tiers["phones"][0]["label"],
        }
        for field, search in searches.items():
            with timed(f"search in {field}"):
                review.sentences.page(RowQuery.model_validate({"search": search, "field": field}))
        # The page loads the model while its user listens, so its edits cost as the second does.
        for name in ("move a boundary, loading the model", "move it again"):
            tiers = review.tiers(number, span)
            end = tiers["words"][len(tiers["words"]) // 2]["end"]
            edit = Edit(kind="move", version=tiers["version"], start=end, end=end - NUDGE, text="")
            with timed(name):
                warning = review.edit(number, edit)["warning"]
            if warning:
                raise SystemExit(warning)


def make_results(results: Path, size: int) -> None:
    """Align the demo, and repeat its tables' rows and its files, which become links."""
    corpus = results.with_name(f"{results.name}_corpus")
    shutil.copytree(DEMO / "corpus", corpus)
    align_to_folder({"corpus": corpus, "lexicon": DEMO / "lexicon.txt"}, results, 1)
    files = [path.relative_to(corpus) for path in corpus.glob("*/*")]
    copies = [f"copy{number:05d}_" for number in range(2 * size // len(files) - 1)]
    for copy in copies:
        for speaker in {path.parent for path in files}:
            (corpus / f"{copy}{speaker}").mkdir()
        for path in files:
            os.link(corpus / path, corpus / f"{copy}{path}")
    speakers = "|".join({str(path.parent) for path in files})
    for name in (TABLE, SENTENCES, VERDICTS):
        rows = (results / name).read_text().partition("\n")[2]
        parts = re.split(rf"\b(?=(?:{speakers})[/\t])", rows)
        with (results / name).open("a") as table:
            table.writelines(copy.join(parts) for copy in copies)


@contextmanager
def timed(name: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name:<36} {wall:7.3f} s {cpu:7.3f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
