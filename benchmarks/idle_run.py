"""Time `status` and a run with nothing to do, beside very many files.

The experiment is the demo's. The further files are links, which the corpus's reader passes over, so
that the first run is short. Each costs as much here as a recording, a transcript or a TextGrid.
"""

import argparse
import json
import shutil
import time
from pathlib import Path

from measure import RETRELLIS, absolute, measure

_DEMO = Path(__file__).parents[1] / "demo"
_PER_FOLDER = 200


def add_files(folder: Path, count: int) -> None:
    for number in range(count // _PER_FOLDER):
        (first := folder / f"more{number}/0.dat").parent.mkdir()
        first.touch()
        for link in range(1, _PER_FOLDER):
            first.with_stem(str(link)).hardlink_to(first)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=absolute, help="a new folder")
    parser.add_argument("--recordings", type=int, default=200_000)
    given = parser.parse_args()
    shutil.copytree(_DEMO / "corpus", given.out / "corpus")
    settings = {"corpus": "corpus", "lexicon": str(_DEMO / "lexicon.txt"), "schedule": []}
    (given.out / "config.yaml").write_text(json.dumps(settings))
    measure([RETRELLIS, "run", "config.yaml"], given.out)
    add_files(given.out / "corpus", 2 * given.recordings)
    add_files(given.out / "results/exp/textgrids", given.recordings)
    time.sleep(3)  # a file that has only just changed is not trusted
    measure([RETRELLIS, "run", "config.yaml"], given.out)
    for command in ("status", "run"):
        print(f"{command:6} {measure([RETRELLIS, command, 'config.yaml'], given.out)}")


if __name__ == "__main__":
    main()
