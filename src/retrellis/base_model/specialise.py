"""Turning the base model into an ordinary model of a corpus's own phones."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from retrellis.acoustic_model.model import BASE_MODEL, AcousticModel
from retrellis.base_model.inventory import Blend, Inventory
from retrellis.base_model.readings import Reading
from retrellis.dataset.dataset import Dataset
from retrellis.models.base_network import BaseNetwork
from retrellis.models.gaussian import Gaussians
from retrellis.models.protocol import log_priors_from_counts
from retrellis.phonetics.alphabets import SPARE_PREFIX

_PAUSE_SHARE = 0.15  # the prior of silence; the phones have equal shares of the rest
_FRAMES = 10**6  # that those priors are counted in


def specialise(
    base: AcousticModel, dataset: Dataset, readings: Mapping[int, Reading]
) -> AcousticModel:
    """Give each of the dataset's pdfs a weighted mean of the base model's parameters.

    A phone without a reading is left untrained, so it is scored as garbage under its own label.
    """
    config, inventory = dataset.config, Inventory(base)
    blends: dict[int, Blend] = {}
    for phone, reading in readings.items():
        if reading.sounds:
            blends[phone] = inventory.blend(reading.sounds[0])
        elif reading.is_silence:
            blends[phone] = inventory.silence
    tree = config.monophone_tree()
    mixing = np.zeros((base.tree.num_pdfs, tree.num_pdfs), np.float32)
    durations = np.zeros(len(config.phoneset))
    # Phones that differ in stress alone share their pdfs. A setting for one of them decides.
    settled = {tree.bases[phone] for phone in blends if readings[phone].source == "setting"}
    for phone, blend in blends.items():
        if readings[phone].source == "setting" or tree.bases[phone] not in settled:
            mixing[:, ~tree.roots[phone]] += inventory.mixing(blend)
        durations[phone] = inventory.duration(blend)
    is_placed = mixing.sum(axis=0) > 0
    mixing[:, is_placed] /= mixing[:, is_placed].sum(axis=0)
    shares = is_placed * (1 - _PAUSE_SHARE) / is_placed.sum()
    shares[~tree.roots[config.silence]] = _PAUSE_SHARE / config.states_per_phone
    counts = np.ceil(_FRAMES * shares).astype(np.int64)

    network, gaussians = base.scorers
    assert isinstance(network, BaseNetwork) and isinstance(gaussians, Gaussians)
    assert base.duration_model is not None
    means = np.where(is_placed[:, None], mixing.T @ gaussians.means, gaussians.overall[0])
    return AcousticModel(
        config,
        dataset.lexicon,
        steps=base.steps,
        scorers=[
            network.with_pdfs(mixing, log_priors_from_counts(counts)),
            replace(gaussians, means=means, log_priors=log_priors_from_counts(counts)),
        ],
        pdf_counts=counts,
        lineage=[*base.lineage, dataset.info.lineage_step, {"step": BASE_MODEL}],
        tree=tree,
        pron_probs=base.pron_probs,
        duration_model=base.duration_model._replace(phones=durations),
        base_phones={
            config.phoneset[phone]: {
                "ipa": "".join(reading.sounds[0]) if reading.sounds else "",
                "model": inventory.describe(blends[phone]) if phone in blends else "any sound",
                "source": reading.source,
            }
            for phone, reading in readings.items()
            if not config.phoneset[phone].startswith(SPARE_PREFIX)
        },
    )
