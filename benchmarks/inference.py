"""Time `retrellis infer` beside Kaldi's nnet3-compute: one TDNN, archive in and archive out.

Whole commands are timed, start-up included. Both get the same weights, each one's BLAS picks its
own kernels, and their outputs are compared. Five minutes are `--utterances 30`.
Install the peer with: micromamba create -p kaldi -c conda-forge 'kaldi=*=cpu*'
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from made_up import NUM_PDFS, STEP, WIDTH, random_tdnn
from measure import RETRELLIS, absolute, measure, peer_environment

from retrellis.acoustic_model.config import ModelConfig
from retrellis.acoustic_model.model import AcousticModel
from retrellis.acoustic_model.model_file import save_model
from retrellis.features.cmvn import CmvnStats
from retrellis.formats.kaldi.ark import ArkWriter, read_ark
from retrellis.formats.kaldi.matrix import encode_value
from retrellis.models.tdnn import Tdnn
from retrellis.timebase import Clock


def as_model(network: Tdnn) -> AcousticModel:
    """Make a model for features that have had CMVN already, as Kaldi's would have."""
    config = ModelConfig(
        phoneset=tuple(map(str, range(NUM_PDFS))),
        silence=None,
        states_per_phone=1,
        skip_weight=None,
        pause_weight=1,
        clock=Clock.from_shift(0.01),
        frontend=None,
        cmvn=CmvnStats(1, [0] * WIDTH, [1] * WIDTH),
        cmvn_per_speaker=False,
        directions=[],
    )
    counts = np.ones(NUM_PDFS, np.int64)
    return AcousticModel(config, None, [STEP], [network], counts, [], config.monophone_tree())


def write_kaldi_config(network: Tdnn, folder: Path) -> None:
    lines, below = [f"input-node name=input dim={WIDTH}"], "input"
    layers = zip([*network.layers, network.output], [*STEP.offsets, (0,)], strict=True)
    for number, (layer, offsets) in enumerate(layers):
        assert isinstance(layer, torch.nn.Linear)
        matrix = torch.hstack([layer.weight, layer.bias[:, None]]).detach().numpy()
        (folder / f"{number}.mat").write_bytes(encode_value(matrix, text=False))
        taps = ", ".join(f"Offset({below}, {offset})" for offset in offsets)
        kind = "LogSoftmax" if layer is network.output else "RectifiedLinear"
        below = f"unit{number}"
        lines += [
            f"component name=sum{number} type=AffineComponent matrix={number}.mat",
            f"component-node name=sum{number} component=sum{number} input=Append({taps})",
            f"component name={below} type={kind}Component dim={len(matrix)}",
            f"component-node name={below} component={below} input=sum{number}",
        ]
    (folder / "net.config").write_text(
        "\n".join([*lines, f"output-node name=output input={below}\n"])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kaldi", type=absolute, help="its bin folder")
    parser.add_argument("--utterances", type=int, default=2000, help="of 500 to 1,500 frames")
    parser.add_argument("--repeats", type=int, default=2, help="the fastest counts")
    given, random = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder, network, peer = Path(name), random_tdnn(), peer_environment(given.kaldi)
        save_model(as_model(network), folder / "model")
        write_kaldi_config(network, folder)
        measure(["nnet3-init", "net.config", "net.raw"], folder, peer)
        lengths = random.integers(500, 1501, given.utterances)
        with (folder / "in.ark").open("wb") as stream:
            for number, length in enumerate(lengths):
                ArkWriter(stream).write(
                    f"u{number}", random.standard_normal((length, WIDTH), np.float32)
                )

        kaldi = ["nnet3-compute", "--use-gpu=no", "net.raw", "ark:in.ark", "ark:kaldi.ark"]
        runs: dict[str, list[object]] = {"nnet3-compute": [*kaldi]}
        for precision in ("float32", "bfloat16"):
            for cores in (1, 2):
                options = ["--precision", precision, "--cores", cores, "--device", "cpu"]
                ours = [RETRELLIS, "infer", "model", "in.ark", "ours.ark"]
                runs[f"{precision}, {cores} cores"] = [*ours, *options]
        walls: dict[str, float] = {}
        for label, command in runs.items():
            output = "ours.ark" if walls else "kaldi.ark"
            costs = []
            for _ in range(given.repeats):
                (folder / output).unlink(missing_ok=True)
                costs.append(measure(command, folder, peer))
            walls[label] = min(costs).wall
            pairs = zip(read_ark(folder / "kaldi.ark"), read_ark(folder / output), strict=True)
            gap = max(float(np.abs(theirs - ours).max()) for (_, theirs), (_, ours) in pairs)
            rate, ratio = lengths.sum() / walls[label] / 1000, walls["nnet3-compute"] / walls[label]
            print(
                f"{label:18} {min(costs)} {rate:4.0f}k frames/s {ratio:5.2f}x, off by {gap:.0e}",
                flush=True,
            )


if __name__ == "__main__":
    main()
