"""Print the table of accuracy on the sample corpora, with the Montreal Forced Aligner beside it.

Each corpus is a folder with `corpus/SPEAKER/NAME.flac` and `.lab`, and `lexicon.txt`. Those with
boundaries have `reference/`. Whatever an earlier call has finished in the same folder is reused.
"""

import argparse
import json
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import RETRELLIS, absolute, measure
from mfa import Mfa

from retrellis import workflow_folder
from retrellis.eval.score import score

# For each corpus, the tiers that are scored, with their tolerances in milliseconds.
FIGURES = {
    "timit-sample": [("phones", 10), ("phones", 20), ("words", 20)],
    "voxangeles-half": [("phones", 20)],
    "griko-half": [("words", 50)],
}
_SEEDS = (0, 1, 2)


def halves(source: Path) -> list[list[str]]:
    """List the ids of all the speech, of the tuned half and of the other.

    A half is every second speaker, or every second file if there is but one speaker.
    """
    groups = [sorted(folder.glob("*.flac")) for folder in sorted(source.glob("corpus/*"))]
    if len(groups) == 1:
        groups = [[path] for path in groups[0]]
    return [
        [f"{path.parent.name}/{path.stem}" for group in chosen for path in group]
        for chosen in (groups, groups[::2], groups[1::2])
    ]


def score_halves(source: Path, aligned: Path, out: Path) -> Iterator[Any]:
    for ids in halves(source):
        (out / "scored.list").write_text("\n".join(ids))
        yield score(source / "reference", aligned, id_list=out / "scored.list").as_json()


def run(source: Path, out: Path, *arguments: object, **settings: object) -> Path:
    inputs = ["--corpus", source / "corpus", "--lexicon", source / "lexicon.txt"]
    options = [f"--set={key}={value}" for key, value in settings.items()]
    measure([RETRELLIS, "run", *arguments, *inputs, *options], out)
    return out / "results" / str(settings["exp"])


def align_all_ways(source: Path, out: Path, given: argparse.Namespace) -> dict[str, Path]:
    """Give the folder of each column's alignments."""
    corpus, lexicon = source / "corpus", source / "lexicon.txt"
    measure([RETRELLIS, "align", "base", corpus, "untrained", "--lexicon", lexicon], out)
    folders = {"A default run": run(source, out, exp="default"), "Untrained": out / "untrained"}
    if given.encoder:
        folders["With `encoder`"] = run(source, out, exp="encoder", encoder=given.encoder)
    if given.mfa:
        folders["MFA"] = out / "mfa/textgrids"
        if not folders["MFA"].exists():
            Mfa(given.mfa, cores=2).train(corpus, lexicon, out / "mfa")
    return folders


def word_error_rates(source: Path, out: Path, **settings: object) -> str:
    lists = {"train_list": source / "train.list", "test_list": source / "test.list"}
    recipe, rates = workflow_folder() / "config/recognition.yaml", []
    for seed in _SEEDS:
        name = f"seed{seed}{'-encoder' if settings else ''}"
        more = {"exp": name, "seed": seed, "language_model": source / "original/an4.lm"}
        results = run(source, out, recipe, **lists, **more, **settings)
        summary = json.loads((results / "summary.json").read_text())
        rates.append(100 * summary["recognition"][-1]["error_rate"])
    return f"{statistics.mean(rates):.1f}% ({', '.join(f'{rate:.1f}' for rate in rates)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=absolute, help="the folder of the sample corpora")
    parser.add_argument("out", type=absolute)
    parser.add_argument("--mfa", type=absolute, help="its bin folder")
    parser.add_argument("--encoder", help="such as openai/whisper-base")
    parser.add_argument("--an4", action="store_true", help="also recognise AN4, with three seeds")
    given = parser.parse_args()

    print("Each cell is in percent: all the speech (the tuned half, the other half).")
    for number, (name, figures) in enumerate(FIGURES.items()):
        source, out = given.corpora / name, given.out / name
        out.mkdir(parents=True, exist_ok=True)
        folders = align_all_ways(source, out, given)
        if number == 0:
            print(f"| Speech | Figure | {' | '.join(folders)} |\n{'|---' * (len(folders) + 2)}|")
        columns = [list(score_halves(source, folder, out)) for folder in folders.values()]
        for tier, tolerance in figures:
            shares = ([part[tier][f"within_{tolerance}ms"] for part in parts] for parts in columns)
            cells = " | ".join(f"{whole} ({tuned}, {other})" for whole, tuned, other in shares)
            print(f"| {name} | {tier} within {tolerance} ms | {cells} |", flush=True)
    if given.an4:
        source, out = given.corpora / "an4", given.out / "an4"
        out.mkdir(exist_ok=True)
        print(f"AN4's word error rate: {word_error_rates(source, out)}", flush=True)
        if given.encoder:
            print(f"With `encoder`: {word_error_rates(source, out, encoder=given.encoder)}")


if __name__ == "__main__":
    main()
