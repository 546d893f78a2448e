"""An encoder's network in PyTorch, up to the layer that is wanted."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import gelu, layer_norm

from retrellis.encoder.chunks import ENCODER_SAMPLE_RATE
from retrellis.errors import RetrellisError
from retrellis.models.device import choose_device, exact_cudnn
from retrellis.models.protocol import Runtime

_WHISPER_LEVEL = 0.06  # the root mean square of ordinary speech; wav2vec2 takes a level of 1
_WAV2VEC2_REACH = 200  # samples each side of a row's middle


class EncoderNetwork:
    def __init__(self, folder: Path, layer: int, device: str) -> None:
        self._device, is_fast = choose_device(Runtime(device))
        if self._device.type == "cuda":
            is_fast = torch.cuda.is_bf16_supported(including_emulation=False)
        self._dtype = torch.bfloat16 if is_fast else torch.float32
        model = _load_layers(folder, layer, self._dtype)
        self._mel_spectrum: Any = None
        if model.config.model_type == "whisper":
            extractor: Any = transformers.WhisperFeatureExtractor
            self._mel_spectrum = extractor(model.config.num_mel_bins)
            model = model.encoder
        self._model = model.to(self._device).eval()

    def __call__(self, samples: NDArray[np.float32]) -> NDArray[np.float16]:
        """Encode up to 30 s of samples of level 1 as (rows, width), with each row normalised.

        Row i is centred on sample i * ROW_SAMPLES.
        """
        run = self._run_wav2vec2 if self._mel_spectrum is None else self._run_whisper
        with torch.inference_mode(), exact_cudnn(self._device):
            hidden = run(samples)[0].float()
            return layer_norm(hidden, hidden.shape[1:]).half().cpu().numpy()

    def _run_wav2vec2(self, samples: NDArray[np.float32]) -> Tensor:
        centred = torch.from_numpy(np.pad(samples, (_WAV2VEC2_REACH, 0)))
        hidden: Tensor = self._model(centred[None].to(self._device, self._dtype))[0]
        return hidden

    def _run_whisper(self, samples: NDArray[np.float32]) -> Tensor:
        """Run the layers with the position table cut to fit, since `forward` takes only 30 s."""
        spectrum = self._mel_spectrum(
            _WHISPER_LEVEL * samples,
            sampling_rate=ENCODER_SAMPLE_RATE,
            padding="longest",
            return_tensors="pt",
        ).input_features.to(self._device, self._dtype)
        model = self._model
        convolved = gelu(model.conv2(gelu(model.conv1(spectrum)))).transpose(1, 2)
        hidden: Tensor = convolved + model.embed_positions.weight[: convolved.shape[1]]
        for layer in model.layers:
            hidden = layer(hidden, None)
        return hidden


def _load_layers(folder: Path, count: int, dtype: torch.dtype) -> Any:
    """Load a model's first layers from safetensors, with none but transformers' own code."""
    try:
        with _quietly():
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            config.num_hidden_layers = count
            # Neither Whisper's decoder nor an adapter after the layers is needed.
            config.update({"decoder_layers": 0, "add_adapter": False})
            model, report = transformers.AutoModel.from_pretrained(
                folder,
                config=config,
                dtype=dtype,
                use_safetensors=True,
                trust_remote_code=False,
                # Left open, a config could name a kernel to download.
                attn_implementation="eager" if config.model_type == "wavlm" else "sdpa",
                output_loading_info=True,
            )
    except (OSError, ValueError, RuntimeError, safetensors.SafetensorError) as cause:
        reason = str(cause).strip().partition("\n")[0]
        raise RetrellisError(f"the encoder in {folder} cannot be loaded: {reason}") from None
    unused = ("masked_spec_embed", "decoder.")
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise RetrellisError(f"the encoder in {folder} lacks weights, such as {missing[0]}")
    return model


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide transformers' progress bar, and its report of the weights that are left out."""
    logging: Any = transformers.logging
    verbosity, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bar:
            logging.enable_progress_bar()
