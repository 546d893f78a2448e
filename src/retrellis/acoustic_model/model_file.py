"""A model as one safetensors file: arrays, and JSON for the rest. Nothing in it can run."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter

from retrellis.acoustic_model.boundary_model import BoundaryModel
from retrellis.acoustic_model.config import ModelConfig
from retrellis.acoustic_model.duration_model import DurationModel
from retrellis.acoustic_model.model import AcousticModel
from retrellis.acoustic_model.witness import TrainingRecord, Witness
from retrellis.encoder.scorer import EncoderScorer
from retrellis.errors import FormatError, refuse_newer
from retrellis.features.transform import FeatureTransform
from retrellis.files import replacing
from retrellis.hmm.context_dependency import ContextDependency
from retrellis.lexicon.lexicon import Lexicon
from retrellis.lexicon.pron_probs import PronunciationProbs
from retrellis.models.config import Step
from retrellis.models.protocol import Arrays, Runtime
from retrellis.models.registry import SCORER_TYPES, restore_scorer

_VERSION = 3
_METADATA_KEY = "retrellis"  # the only one, since safetensors writes several in no fixed order
# The fields of `ModelConfig` that are stored under another name.
_STORED_NAMES = {
    "frontend": "preproc",
    "cmvn": "moments",
    "cmvn_per_speaker": "per_speaker",
    "ivector_cmvn": "ivector_moments",
    "phonology": "joining",
    "uses_g2p": "guesses",
}


def serialise_model(model: AcousticModel) -> bytes:
    config = model.config.model_dump(mode="json")
    if model.config.encoder is None:
        del config["encoder"]
    header = {
        "version": _VERSION,
        "spec": {_STORED_NAMES.get(key, key): value for key, value in config.items()},
        "members": [asdict(step) for step in model.steps],
        "lineage": model.lineage,
        "training": model.training._asdict(),
    }
    if model.base_phones:
        header["base_phones"] = model.base_phones
    arrays: dict[str, Any] = {"class_frames": model.pdf_counts}
    if model.lexicon is not None:  # G2P's guesses follow from the entries, and may be test words
        arrays["lexicon"] = np.frombuffer(replace(model.lexicon, guessed={}).to_bytes(), np.uint8)
    arrays["habits"] = np.frombuffer(model.pron_probs.model_dump_json().encode(), np.uint8)
    parts = {str(number): scorer.arrays() for number, scorer in enumerate(model.scorers)}
    parts["tying"] = model.tree.arrays()
    parts["transform"] = model.transform.arrays() if model.transform else {}
    parts["conventions"] = model.boundary_model.arrays() if model.boundary_model else {}
    parts["lengths"] = model.duration_model._asdict() if model.duration_model else {}
    parts["witness"] = model.witness.arrays() if model.witness else {}
    if model.encoder_scorer is not None:
        header["encoder_member"] = asdict(model.encoder_scorer.step)
        parts["encoder"] = model.encoder_scorer.arrays()
    for part, named in parts.items():
        arrays |= {f"{part}/{name}": np.ascontiguousarray(array) for name, array in named.items()}
    return safetensors.numpy.save(arrays, {_METADATA_KEY: json.dumps(header, sort_keys=True)})


def save_model(model: AcousticModel, path: Path) -> None:
    with replacing(path) as stream:
        stream.write(serialise_model(model))


def read_header(path: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header: dict[str, Any] = json.loads((file.metadata() or {})[_METADATA_KEY])
        version = int(header["version"])
    except OSError:
        problem = "it cannot be read" if path.exists() else "there is no such file"
        problem = "it is a folder; give the model.safetensors in it" if path.is_dir() else problem
        raise FormatError(path, None, problem) from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise FormatError(path, None, "this is no retrellis model, or it is damaged") from None
    refuse_newer(path, version, _VERSION)
    return header


def read_model_config(path: Path) -> ModelConfig:
    stored, names = read_header(path).get("spec"), {old: new for new, old in _STORED_NAMES.items()}
    try:
        return ModelConfig(**{names.get(key, key): value for key, value in stored.items()})  # type: ignore[union-attr]
    except (AttributeError, ValueError):
        raise FormatError(path, None, "this model is damaged") from None


def _read_step(stored: dict[str, Any]) -> Step:
    kind = SCORER_TYPES[stored["model"]]
    return TypeAdapter(kind.step).validate_python(stored)


def load_model(path: Path, runtime: Runtime | None, *, with_lexicon: bool = True) -> AcousticModel:
    """Read a model of any version.

    Without a `runtime` it has no scorers, which spares the import of PyTorch.
    """
    header, config = read_header(path), read_model_config(path)
    arrays = safetensors.numpy.load_file(path)

    def part(prefix: str) -> Arrays:
        named = (key.partition("/") for key in arrays)
        return {name: arrays[f"{prefix}/{name}"] for first, _, name in named if first == prefix}

    try:
        steps, scorers = [], []
        for number, stored in enumerate(header["members"]):
            steps.append(step := _read_step(stored))
            if runtime is not None:
                scorers.append(restore_scorer(step, part(str(number)), runtime))
        encoder_scorer = None
        if runtime is not None and "encoder_member" in header:
            step = _read_step(header["encoder_member"])
            encoder_scorer = EncoderScorer.restore(step, part("encoder"), runtime)
        tree, transform, witness = part("tying"), part("transform"), part("witness")
        boundaries, durations = part("conventions"), part("lengths")
        has_lexicon = with_lexicon and "lexicon" in arrays
        return AcousticModel(  # version 1 lacks the tree and all after it, and 2 the witness
            config=config,
            lexicon=Lexicon.from_bytes(arrays["lexicon"].tobytes()) if has_lexicon else None,
            steps=steps,
            scorers=scorers,
            pdf_counts=arrays["class_frames"],
            lineage=header["lineage"],
            tree=ContextDependency(**tree) if tree else config.monophone_tree(),
            transform=FeatureTransform.from_arrays(transform) if transform else None,
            pron_probs=PronunciationProbs.model_validate_json(bytes(arrays.get("habits", b"{}"))),
            boundary_model=BoundaryModel.from_arrays(boundaries) if boundaries else None,
            duration_model=DurationModel(**durations) if durations else None,
            witness=Witness(**witness) if witness else None,
            training=TrainingRecord(**header.get("training", {})),
            base_phones=header.get("base_phones", {}),
            encoder_scorer=encoder_scorer,
        )
    except (KeyError, TypeError, ValueError) as cause:
        raise FormatError(path, None, f"this model is damaged: {cause!r}") from None
