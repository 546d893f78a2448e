"""Time a default run and `align base`, beside the Montreal Forced Aligner."""

import argparse
from collections import defaultdict

from measure import RETRELLIS, Cost, absolute, measure
from mfa import Mfa


def compare(ours: Cost, peer: Cost) -> str:
    if not peer.is_finished:
        return f"over {peer.wall / ours.wall:.1f} times sooner"
    return f"{peer.wall / ours.wall:.1f} times sooner, in {ours.cpu / peer.cpu:.0%} of the CPU time"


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
    align = [RETRELLIS, "align", "base", given.corpus, "aligned", "--lexicon", given.lexicon]
    untrained = measure([*align, "--cores", given.cores], given.out)
    print(f"align base {untrained}", flush=True)
    if given.mfa:
        patience = given.patience and given.patience * ours.wall
        mfa = Mfa(given.mfa, given.cores)
        peer = mfa.train(given.corpus, given.lexicon, given.out / "mfa", patience)
        print(f"mfa train {peer}\nA run is {compare(ours, peer)}", flush=True)
        if peer.is_finished:
            model, out = given.out / "mfa/mfa.zip", given.out / "mfa_align"
            peer = mfa.align(given.corpus, given.lexicon, model, out)
            print(f"mfa align {peer}\n`align base` is {compare(untrained, peer)}")


if __name__ == "__main__":
    main()
