"""Importing a QuickNet MLP as one of our models, and exporting an `mlp` of ours to QuickNet."""

from pathlib import Path

import numpy as np

from retrellis.acoustic_model.config import SKIP_WEIGHT, ModelConfig
from retrellis.acoustic_model.model import AcousticModel
from retrellis.errors import RetrellisError
from retrellis.features.cmvn import CmvnStats
from retrellis.files import digest_file
from retrellis.formats.icsi.phoneset import read_phoneset
from retrellis.formats.icsi.quicknet import Norms, Weights, read_norms, read_priors, read_weights
from retrellis.formats.symbols import SILENCE_SYMBOLS
from retrellis.models.config import MlpStep
from retrellis.models.protocol import Runtime, log_priors_from_counts
from retrellis.models.registry import restore_scorer
from retrellis.timebase import Clock

_ARRAYS = ("layers.0.weight", "layers.0.bias", "output.weight", "output.bias")  # as in Weights
_NOMINAL_FRAMES = 10**8  # priors become counts of this many frames


def import_net(
    files: dict[str, Path], label_offset: int | None, frame_shift: float, pause_weight: float
) -> AcousticModel:
    """Build a model from `files`, keyed `weights`, `norms`, and perhaps `phoneset` and `priors`."""
    weights, (means, scales) = read_weights(files["weights"]), read_norms(files["norms"])
    (hidden, inputs), outputs, width = weights.hidden.shape, len(weights.output), len(means)
    phones = read_phoneset(files["phoneset"]) if "phoneset" in files else map(str, range(outputs))
    priors = read_priors(files["priors"]) if "priors" in files else np.full(outputs, 1 / outputs)
    phoneset = tuple(phones)
    if inputs % width:
        problem = f"the net's {inputs} inputs are no window of the norms' {width} features"
        raise RetrellisError(problem)
    if not outputs == len(phoneset) == len(priors):
        counts = f"{len(phoneset)} phones and {len(priors)} priors"
        raise RetrellisError(f"the net has {outputs} outputs, but there are {counts}")
    try:
        step = MlpStep(hidden=hidden, window=inputs // width, label_offset=label_offset)
    except ValueError as cause:
        raise RetrellisError(str(cause)) from None

    mean, deviation = means.astype(float), 1 / scales.astype(float)
    config = ModelConfig(
        phoneset=phoneset,
        silence=next((phoneset.index(s) for s in SILENCE_SYMBOLS if s in phoneset), None),
        states_per_phone=1,
        skip_weight=SKIP_WEIGHT,
        pause_weight=pause_weight,
        clock=Clock.from_shift(frame_shift),
        frontend=None,
        cmvn=CmvnStats(1, mean.tolist(), (mean**2 + deviation**2).tolist()),
        cmvn_per_speaker=False,
        directions=np.eye(width).tolist(),
    )
    frames = np.ceil(priors * _NOMINAL_FRAMES).astype(np.int64)
    arrays = dict(zip(_ARRAYS, weights, strict=True))
    arrays |= {
        "priors": log_priors_from_counts(frames),
        "sizes": np.array([width, 0, outputs], np.float32),
    }
    network = restore_scorer(step, arrays, Runtime("cpu", "float32"))
    record = {"step": "imported from QuickNet"} | {k: digest_file(v) for k, v in files.items()}
    return AcousticModel(config, None, [step], [network], frames, [record], config.monophone_tree())


def export_net(model: AcousticModel) -> tuple[Weights, Norms]:
    step, network = model.steps[0], model.scorers[0]
    if step.model != "mlp" or model.config.ivector_cmvn is not None:
        kind = f"a {step.model}" if step.model != "mlp" else "one that takes i-vectors"
        raise RetrellisError(f"QuickNet can run only a plain mlp, and this model is {kind}")
    if model.transform is not None or len(model.config.projection) != model.config.width:
        raise RetrellisError(
            "this model changes its features first, which QuickNet cannot do; "
            "train it without mida_np, speaker_transform, or preproc's kind, deltas and splice"
        )
    if model.config.cmvn_per_speaker:
        raise RetrellisError(
            "this model normalises each speaker apart, which QuickNet's norms cannot say; "
            "train it with `normalise: corpus`"
        )
    arrays = network.arrays()
    return Weights(*(arrays[name] for name in _ARRAYS)), Norms(*model.config.cmvn.mean_and_scale())
