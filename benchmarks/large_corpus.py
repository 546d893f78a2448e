"""Measure the serial jobs, `keep_model` and memory on copies of a corpus, and extrapolate.

The copies are links under other names. The figures of jobs are those in their logs, so this needs
Linux. Each figure at the target size lies on the line through the two sizes measured.
"""

import argparse
import json
import re
import shutil
from pathlib import Path

from measure import RETRELLIS, absolute, measure

_SERIAL_JOBS = ("merge_m", "first_labels", "merge_rest", "export", "report", "finish")
_SCHEDULE = [{"model": "gaussian", "iterations": 1, "max_frames": 50_000}]


def copy_corpus(corpus: Path, folder: Path, copies: int) -> None:
    for copy in range(copies):
        for recording in corpus.glob("*/*.flac"):
            link = folder / f"{recording.parent.name}-{copy}" / recording.name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(recording)
            shutil.copyfile(recording.with_suffix(".lab"), link.with_suffix(".lab"))


def measure_size(corpus: Path, lexicon: Path, out: Path, copies: int) -> dict[str, float]:
    copy_corpus(corpus, out / "corpus", copies)
    settings = {"corpus": "corpus", "lexicon": str(lexicon), "schedule": _SCHEDULE}
    (out / "config.yaml").write_text(json.dumps(settings))
    measure([RETRELLIS, "run", "config.yaml"], out)
    work = out / "results/work/exp"
    seconds = json.loads((work / "plan.json").read_bytes())["indexes"]["corpus"]["seconds"]
    figures = {"hours": sum(seconds.values()) / 3600}
    for job in (*_SERIAL_JOBS, "format"):
        logs = "".join(log.read_text() for log in work.glob(f"logs/{job}*"))
        figures[f"{job}, s"] = sum(map(float, re.findall(r"([\d.]+) s of CPU", logs)))
    figures["all serial jobs, s"] = sum(figures[f"{job}, s"] for job in _SERIAL_JOBS)

    keeping = ["run", "config.yaml", "--set=keep_model=true"]
    commands = {
        "compare": ["compare", "results/exp", "results/exp"],
        "score": ["score", "results/exp", "results/exp/textgrids"],
        "keep_model": keeping,
        "label export": [*keeping, "--set=export_labels=[ctm,seg]"],
    }
    transcript = min((out / "corpus").glob("*/*.lab"))
    transcript.write_text(f"the {transcript.read_text()}")
    for name, arguments in commands.items():
        cost = measure([RETRELLIS, *arguments], out)
        figures |= {f"{name}, s": cost.cpu, f"{name}, MB": cost.megabytes}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=absolute, help="SPEAKER/NAME.flac, each with its .lab")
    parser.add_argument("lexicon", type=absolute)
    parser.add_argument("out", type=absolute, help="a new folder")
    parser.add_argument("--copies", type=int, nargs=2, default=[10, 100])
    given = parser.parse_args()
    small, large = (
        measure_size(given.corpus, given.lexicon, given.out / str(copies), copies)
        for copies in given.copies
    )
    print(f"{'Seconds are of CPU.':<22}{'measured':>18}{'extrapolated':>18}")
    for name in small:
        slope = (large[name] - small[name]) / (large["hours"] - small["hours"])
        further = [large[name] + slope * (hours - large["hours"]) for hours in (50, 1000)]
        print(
            f"{name:<22}" + "".join(f"{one:9.1f}" for one in (small[name], large[name], *further))
        )


if __name__ == "__main__":
    main()
