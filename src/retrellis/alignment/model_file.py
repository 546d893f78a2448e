"""An aligner as one safetensors file: arrays, and JSON for the rest. Nothing in it can run."""

import re
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter

from retrellis.alignment.aligner import Aligner, Member
from retrellis.alignment.spec import Spec
from retrellis.corpus.lexicon import Lexicon
from retrellis.errors import FormatError, RetrellisError
from retrellis.files import replacing
from retrellis.formats.model_header import LEXICON, read_header, to_metadata
from retrellis.models.protocol import DEVICES, Precision, Runtime
from retrellis.models.table import MODEL_TYPES


def save_aligner(aligner: Aligner, path: Path) -> None:
    header = {
        "spec": aligner.spec.model_dump(mode="json"),
        "members": [asdict(step) for step, _ in aligner.members],
        "lineage": aligner.lineage,
    }
    arrays: dict[str, Any] = {"class_frames": aligner.class_frames}
    if aligner.lexicon is not None:
        arrays[LEXICON] = np.frombuffer(aligner.lexicon.to_bytes(), np.uint8)
    for number, (_, scorer) in enumerate(aligner.members):
        for name, array in scorer.arrays().items():
            arrays[f"{number}/{name}"] = np.ascontiguousarray(array)
    with replacing(path) as stream:
        stream.write(safetensors.numpy.save(arrays, to_metadata(header)))


def load(
    path: str | PathLike[str], *, device: str = "auto", precision: Precision = "auto"
) -> Aligner:
    """The aligner in a `model.safetensors`."""
    if not re.fullmatch(DEVICES, device):
        raise RetrellisError(f"the device {device!r} is none of auto, cpu, cuda and cuda:N")
    if precision not in (known := get_args(Precision)):
        raise RetrellisError(f"the precision {precision!r} is none of {', '.join(known)}")
    runtime = Runtime(device, precision)
    header = read_header(Path(path))
    arrays = safetensors.numpy.load_file(path)
    try:
        members = []
        for number, settings in enumerate(header["members"]):
            kind, prefix = MODEL_TYPES[settings["model"]], f"{number}/"
            step = TypeAdapter(kind.step).validate_python(settings)
            own = {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}
            members.append(Member(step, kind.load().restore(step, own, runtime)))
        return Aligner(
            spec=Spec.model_validate(header["spec"]),
            lexicon=Lexicon.from_bytes(arrays[LEXICON].tobytes()) if LEXICON in arrays else None,
            members=members,
            class_frames=arrays["class_frames"],
            lineage=header["lineage"],
        )
    except (KeyError, TypeError, ValueError) as cause:
        raise FormatError(path, None, f"this model is damaged: {cause!r}") from None
