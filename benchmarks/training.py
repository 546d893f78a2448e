"""Time a default run from recordings to TextGrids, beside the Montreal Forced Aligner."""

import argparse
from collections import defaultdict

from measure import RETRELLIS, absolute, measure
from mfa import Mfa


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "lexicon", "out"):
        parser.add_argument(name, type=absolute)
    parser.add_argument("--mfa", type=absolute, help="its bin folder")
    parser.add_argument("--patience", type=float, help="stop it after this many times our time")
    parser.add_argument("--cores", type=int, default=2)
    given = parser.parse_args()
    given.out.mkdir(parents=True)  # a new one, so that nothing is cached

    inputs = ["--corpus", given.corpus, "--lexicon", given.lexicon]
    ours = measure([RETRELLIS, "run", *inputs, "--cores", given.cores], given.out)
    print(f"retrellis {ours}", flush=True)
    seconds = defaultdict[str, float](float)
    for path in given.out.glob("results/work/exp/benchmarks/*.tsv"):
        seconds[path.stem.split("_")[0]] += float(path.read_text().split("\n")[1].split()[0])
    print(", ".join(f"{rule} {wall:.1f} s" for rule, wall in sorted(seconds.items())), flush=True)
    if given.mfa:
        patience = given.patience and given.patience * ours.wall
        mfa = Mfa(given.mfa, given.cores)
        peer = mfa.train(given.corpus, given.lexicon, given.out / "mfa", patience)
        share = f"{'' if peer.is_finished else 'under '}{ours.wall / peer.wall:.1%}"
        print(f"MFA       {peer}\nretrellis takes {share} of MFA's wall time")
        if peer.is_finished:
            print(f"and {ours.cpu / peer.cpu:.1%} of its CPU time")


if __name__ == "__main__":
    main()
