"""Time a dry run for 1,000 hours in 200 shards. The recordings are links to a few short files."""

import argparse

import numpy as np
import soundfile
from measure import RETRELLIS, absolute, measure

_SECONDS, _PER_SPEAKER = 12, 150


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=absolute)
    parser.add_argument("--hours", type=int, default=1000)
    given, random = parser.parse_args(), np.random.default_rng(0)
    for speaker in range(given.hours * 3600 // _SECONDS // _PER_SPEAKER):
        (folder := given.out / f"corpus/s{speaker}").mkdir(parents=True)
        soundfile.write(folder / "0.wav", random.uniform(-1, 1, _SECONDS * 1000), 1000)
        (folder / "0.lab").write_text("a few more words " * 8)
        for number in range(1, _PER_SPEAKER):
            for suffix in (".wav", ".lab"):
                (folder / f"{number}{suffix}").hardlink_to(folder / f"0{suffix}")
    command = [RETRELLIS, "run", "--corpus", "corpus", "--set", "shards=200", "--", "--dry-run"]
    for name in ("first", "second"):
        print(f"{name:6} {measure(command, given.out)}", flush=True)


if __name__ == "__main__":
    main()
