"""Time a default run from recordings to TextGrids, beside the Montreal Forced Aligner.

Install the peer with
    micromamba create -p mfa -c conda-forge montreal-forced-aligner 'kaldi=*=cpu*'
Both sets of TextGrids stay in OUT, to be scored.
"""

import argparse
from pathlib import Path

from measure import RETRELLIS, measure, peer_environment


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "lexicon", "out"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--mfa", type=lambda path: Path(path).absolute(), help="its bin folder")
    parser.add_argument("--cores", type=int, default=2)
    given = parser.parse_args()
    given.out.mkdir(parents=True)  # a new one, so that nothing is cached

    inputs = ["--corpus", given.corpus, "--lexicon", given.lexicon]
    ours = measure([RETRELLIS, "run", *inputs, "--cores", given.cores], given.out)
    print(f"retrellis {ours}", flush=True)
    if given.mfa:
        environment = peer_environment(given.mfa) | {"MFA_ROOT_DIR": str(given.out / "mfa_work")}
        command = [given.mfa / "mfa", "train", given.corpus, given.lexicon, "mfa.zip", "--clean"]
        options = ["--output_directory", "mfa_textgrids", "-j", given.cores]
        peer = measure([*command, *options], given.out, environment)
        print(f"MFA       {peer}\nretrellis takes {ours.wall / peer.wall:.1%} of MFA's wall time")


if __name__ == "__main__":
    main()
