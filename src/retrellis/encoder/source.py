"""Finding an encoder's files, in a folder or on the Hugging Face Hub, and naming them exactly."""

import json
import re
from collections.abc import Callable
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from retrellis.encoder.chunks import ROW_SAMPLES
from retrellis.errors import RetrellisError
from retrellis.files import digest_file, digest_value

NEEDS_RECORDINGS = "an encoder needs recordings, and not ready-made features"
TRAINED_WITHOUT = (
    "encoder: this model was trained without one; `retrellis run` trains a model that has one"
)

# By `model_type`, the key of config.json that counts the layers. XLS-R and MMS are wav2vec2.
_DEPTH_KEYS = {
    "whisper": "encoder_layers",
    "wav2vec2": "num_hidden_layers",
    "hubert": "num_hidden_layers",
    "wavlm": "num_hidden_layers",
}
_CONFIG = "config.json"
_WEIGHTS = ("model.safetensors", "model-*.safetensors")
_DOWNLOADED = [_CONFIG, *_WEIGHTS, "model.safetensors.index.json"]
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\S+)?")
_USUAL_DEPTH = 2 / 3  # of the layers; the later ones tell more of words than of phones


class EncoderSource(BaseModel):
    """An encoder's layer, as a model file records it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str  # on the Hub, or else an absolute folder
    revision: str | None  # the Hub's commit; None for a folder
    digest: str  # of its config and weights, wherever they lie
    layer: int  # counted from 1

    @property
    def identity(self) -> tuple[str, int]:
        """All that decides the encoder's output."""
        return self.digest, self.layer


def find_encoder(
    name: str, layer: int | None = None, digest: Callable[[Path], str] = digest_file
) -> EncoderSource:
    """Check the encoder in a folder, or download `owner/model` or `owner/model@revision`."""
    _require_extra()
    folder, revision = Path(name).expanduser(), None
    if folder.is_dir():
        name = str(folder.absolute())
    elif _HUB_NAME.fullmatch(name):
        name, _, wanted = name.partition("@")
        folder = _download(name, wanted or None)
        revision = folder.name
    else:
        problem = "it is neither a folder nor a name such as openai/whisper-base"
        raise RetrellisError(f"encoder {name}: {problem}")
    depth = _count_layers(name, folder)
    if layer is not None and layer > depth:
        raise RetrellisError(f"encoder_layer is {layer}, but {name} has {depth} layers")
    return EncoderSource(
        name=name,
        revision=revision,
        digest=_digest_files(name, folder, digest),
        layer=layer or round(_USUAL_DEPTH * depth),
    )


def relocate_encoder(
    saved: EncoderSource, name: str | None, digest: Callable[[Path], str] = digest_file
) -> EncoderSource:
    """Take a saved model's encoder from the place `name`, if that is given and has its files."""
    if name is None or name == saved.name:
        return saved
    found = find_encoder(name, saved.layer, digest)
    if found.identity != saved.identity:
        problem = f"its files are not those of {saved.name}, which the model was trained on"
        raise RetrellisError(f"encoder {name}: {problem}")
    return found


def locate_encoder(source: EncoderSource) -> Path:
    """Return the folder with exactly this encoder's files, which are downloaded if need be."""
    _require_extra()
    if source.revision is not None:
        return _cached(source) or _download(source.name, source.revision)
    folder = Path(source.name)
    if not _holds(folder, source):
        problem = "the model's encoder is no longer in this folder"
        raise RetrellisError(f"{folder}: {problem}; give its new place as `encoder`")
    return folder


def _require_extra() -> None:
    if find_spec("transformers") is None:
        raise RetrellisError("an encoder needs transformers: pip install 'retrellis[encoder]'")


def _holds(folder: Path, source: EncoderSource) -> bool:
    try:
        return _digest_files(source.name, folder, digest_file) == source.digest
    except (OSError, RetrellisError):
        return False


def _cached(source: EncoderSource) -> Path | None:
    """Find a revision in the Hub's cache without the network, which a cluster's node may lack."""
    from huggingface_hub import try_to_load_from_cache  # late: it comes with the extra

    config = try_to_load_from_cache(source.name, _CONFIG, revision=source.revision)
    if isinstance(config, str) and _holds(Path(config).parent, source):
        return Path(config).parent
    return None


def _download(name: str, revision: str | None) -> Path:
    """Return the Hub's cached folder, which is named by its commit."""
    from huggingface_hub import snapshot_download  # late: it comes with the extra
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        with disable_progress_bars():
            return Path(snapshot_download(name, revision=revision, allow_patterns=_DOWNLOADED))
    except (OSError, ValueError) as cause:
        reason = str(cause).strip().partition("\n")[0]
        problem = "it is no folder, and the Hugging Face Hub did not give it"
        raise RetrellisError(f"encoder {name}: {problem}: {reason}") from None


def _count_layers(name: str, folder: Path) -> int:
    """Read an encoder's depth from its config, and refuse a kind of model that cannot serve."""
    try:
        config: dict[str, Any] = json.loads((folder / _CONFIG).read_bytes())
        kind = config["model_type"]
        if kind not in _DEPTH_KEYS:
            problem = f"it is a {kind} model, and not one of {', '.join(_DEPTH_KEYS)}"
            raise RetrellisError(f"encoder {name}: {problem}")
        if (stride := prod(config.get("conv_stride", [ROW_SAMPLES]))) != ROW_SAMPLES:
            problem = f"its frames are {stride} samples apart, and not {ROW_SAMPLES}"
            raise RetrellisError(f"encoder {name}: {problem}")
        return int(config[_DEPTH_KEYS[kind]])
    except (OSError, ValueError, KeyError, TypeError):
        problem = f"it has no {_CONFIG} of a Hugging Face model"
        raise RetrellisError(f"encoder {name}: {problem}") from None


def _digest_files(name: str, folder: Path, digest: Callable[[Path], str]) -> str:
    weights = sorted(path for pattern in _WEIGHTS for path in folder.glob(pattern))
    if not weights:
        problem = "it has no model.safetensors, and other kinds of weights could run code"
        advice = "name a revision that has one, or a folder that `save_pretrained` wrote"
        raise RetrellisError(f"encoder {name}: {problem}; {advice}")
    return digest_value([digest(path) for path in (folder / _CONFIG, *weights)])
