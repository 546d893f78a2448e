"""Make a corpus of any size from a folder corpus, by copying it at other speeds and gains.

Each copy of a speaker becomes a speaker of its own.
"""

import argparse
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import soundfile
import soxr

from retrellis.parallel import ordered_map


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="SPEAKER/NAME.flac, each with its .lab")
    parser.add_argument("out", type=Path)
    parser.add_argument("hours", type=float)
    parser.add_argument("--cores", type=int, default=2)
    given = parser.parse_args()
    originals = {
        path: soundfile.info(path).duration for path in sorted(given.corpus.glob("*/*.flac"))
    }

    def copies() -> Iterator[tuple[Path, int, float, float]]:
        random, seconds = np.random.default_rng(0), 0.0
        for number in count():
            speed = random.uniform(0.9, 1.1)
            for path, duration in originals.items():
                if seconds >= given.hours * 3600:
                    return
                seconds += duration / speed
                yield path, number, speed, random.uniform(0.25, 0.9)

    def write(copy: tuple[Path, int, float, float]) -> None:
        path, number, speed, gain = copy
        samples, rate = soundfile.read(path, dtype="float32")
        target = given.out / f"{path.parent.name}c{number}" / f"{path.stem}c{number}.flac"
        target.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(target, gain * soxr.resample(samples, rate * speed, rate), rate)
        shutil.copy(path.with_suffix(".lab"), target.with_suffix(".lab"))

    print(sum(1 for _ in ordered_map(write, copies(), given.cores)), "utterances")


if __name__ == "__main__":
    main()
