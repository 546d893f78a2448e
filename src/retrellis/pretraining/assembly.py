"""Putting a base model together: one inventory for all corpora, the scorers, and the durations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from retrellis.acoustic_model.base_file import PRETRAINING
from retrellis.acoustic_model.config import ModelConfig
from retrellis.acoustic_model.duration_model import DurationModel
from retrellis.acoustic_model.model import AcousticModel
from retrellis.arrays import Integers
from retrellis.dataset.settings import DataSettings
from retrellis.features.cmvn import CmvnStats
from retrellis.files import digest_value
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.inference.batcher import ModelInput
from retrellis.lexicon.pron_probs import PronunciationProbs
from retrellis.models.config import BaseNetworkStep, GaussianStep
from retrellis.models.gaussian import Gaussians
from retrellis.models.protocol import NO_TARGET, Example, Runtime, TrainingSet
from retrellis.pretraining.examples import FRONTEND, STATES_PER_PHONE, Frames
from retrellis.pretraining.labels import SILENCE, LabelledCorpus
from retrellis.pretraining.network import train_base_network
from retrellis.pretraining.recipe import NetworkRecipe
from retrellis.training.process_rates import estimate_rates

_GAUSSIAN_WEIGHT = 0.08
_GAUSSIAN_FRAMES = 200_000  # from each corpus


def train_base_model(
    corpora: Sequence[tuple[LabelledCorpus, Frames]],
    options: NetworkRecipe,
    threads: int,
) -> AcousticModel:
    """Train on the corpora's frames."""
    tokens = Counter(
        labelled.phones[phone]
        for labelled, _ in corpora
        for alignment in labelled.alignments.values()
        for phone in alignment.phones[alignment.confidence > 0].tolist()
    )
    heard = sorted(
        phone for phone, count in tokens.items() if phone and count >= options.fewest_tokens
    )
    config = _make_config([SILENCE, *(phone for phone in heard if phone != SILENCE)], corpora)
    numbers = [
        np.array([config.phone_ids.get(phone, config.garbage) for phone in labelled.phones])
        for labelled, _ in corpora
    ]
    targets = [
        _renumber(frames.targets, phone_numbers, config)
        for phone_numbers, (_, frames) in zip(numbers, corpora, strict=True)
    ]
    features = np.concatenate([frames.features for _, frames in corpora])
    network = train_base_network(features, targets, config.phoneset, options, threads)

    def read_examples(corpus: int) -> list[Example]:
        first = corpora[corpus][1].features[:_GAUSSIAN_FRAMES].astype(np.float32)
        return [Example(ModelInput(first), targets[corpus][:_GAUSSIAN_FRAMES].astype(np.int64))]

    def renumbered() -> Iterator[tuple[StateAlignment, NDArray[np.bool_]]]:
        for phone_numbers, (labelled, _) in zip(numbers, corpora, strict=True):
            for alignment in labelled.alignments.values():
                phones = phone_numbers[alignment.phones]
                yield replace(alignment, phones=phones), alignment.confidence > 0

    tree, every = config.monophone_tree(), np.concatenate(targets)
    counts = np.bincount(every[every != NO_TARGET], minlength=tree.num_pdfs)
    blocks = [partial(read_examples, corpus) for corpus in range(len(corpora))]
    examples = TrainingSet(blocks, counts, tree.owners, config.projection, options.seed)
    chances = sum((labelled.chances for labelled, _ in corpora), Counter[str]())
    taken = sum((labelled.taken for labelled, _ in corpora), Counter[str]())
    return AcousticModel(
        config,
        lexicon=None,
        steps=[BaseNetworkStep(), GaussianStep(iterations=1, weight=_GAUSSIAN_WEIGHT)],
        scorers=[network, Gaussians.fit(GaussianStep(), examples, None, Runtime())],
        pdf_counts=counts,
        lineage=[{"step": PRETRAINING, "settings": digest_value(options.model_dump())}],
        tree=tree,
        pron_probs=PronunciationProbs(variation=estimate_rates(chances, taken, {})),
        duration_model=DurationModel.fit(renumbered(), config, None),
    )


def _make_config(
    phones: Sequence[str], corpora: Sequence[tuple[LabelledCorpus, Frames]]
) -> ModelConfig:
    return ModelConfig(
        phoneset=tuple(phones),
        silence=phones.index(SILENCE),
        states_per_phone=STATES_PER_PHONE,
        skip_weight=None,
        pause_weight=DataSettings().pause_weight,
        clock=FRONTEND.clock,
        frontend=FRONTEND,
        cmvn=reduce(CmvnStats.plus, (frames.cmvn for _, frames in corpora)),
        cmvn_per_speaker=True,
        directions=FRONTEND.directions().tolist(),
    )


def _renumber(
    targets: NDArray[np.int16], numbers: Integers, config: ModelConfig
) -> NDArray[np.int16]:
    """Turn a corpus's own pdfs into the model's, given the model's number for each phone."""
    pdfs = numbers[:, None] * STATES_PER_PHONE + np.arange(STATES_PER_PHONE)
    pdfs[numbers == config.garbage] = NO_TARGET
    return np.append(pdfs, NO_TARGET).astype(np.int16)[targets]
