"""Align single sentences with the base model, with no lexicon and no speaker, and time the command.

The corpus is English: a folder with `corpus/SPEAKER/NAME.flac` and `.lab`, and `reference/`.
"""

import argparse
import statistics
from pathlib import Path

from accuracy import score_halves
from measure import RETRELLIS, absolute, measure

import retrellis


def time_one_sentence(source: Path, out: Path) -> float:
    path = min(source.glob("corpus/*/*.flac"))
    text = path.with_suffix(".lab").read_text()
    command = [RETRELLIS, "align", "base", path, "one", "--text", text, "--language", "en"]
    measure(command, out)  # which compiles the kernels
    return statistics.median(measure(command, out).wall for _ in range(5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("source", "out"):
        parser.add_argument(name, type=absolute)
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    print(
        f"One sentence, from the command line: {time_one_sentence(given.source, given.out):.2f} s"
    )
    model, aligned = retrellis.load("base", language="en"), given.out / "singly"
    for path in given.source.glob("corpus/*/*.flac"):
        model.align(path).to_textgrid(aligned / path.parent.name / f"{path.stem}.TextGrid")
    scores = score_halves(given.source, aligned, given.out)
    for part, found in zip(("all", "tuned", "other"), scores, strict=True):
        phones, words = found["phones"], found["words"]
        print(
            f"{part:5} phones within 10 / 20 ms: "
            f"{phones['within_10ms']} / {phones['within_20ms']}, "
            f"words within 20 / 50 ms: {words['within_20ms']} / {words['within_50ms']}"
        )


if __name__ == "__main__":
    main()
