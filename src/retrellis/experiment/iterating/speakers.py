"""The speakers' maps of an iteration, which lie beside its model and not in it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from retrellis.alignment.aligner import Aligner
from retrellis.alignment.transform import ADAPTATION_SECONDS
from retrellis.corpus.blocks import id_hash
from retrellis.experiment.preparing.dataset import Dataset, Item, Role
from retrellis.files import replacing
from retrellis.inference.batcher import Matrix

MAX_SPEAKERS = 20_000  # with maps
_GROUP_SECONDS = 3600


def speaker_groups(
    dataset: Dataset, wanted: Callable[[Item], bool], seconds: float = ADAPTATION_SECONDS
) -> Iterator[dict[str, list[Item]]]:
    """Items by block: about `seconds` of each speaker, and as many speakers as fit in memory."""
    speakers = defaultdict(list)
    for block in dataset.blocks:
        for item in filter(wanted, dataset.items(block)):
            speakers[item.speaker].append((id_hash(item.id, "speaker"), block, item))
    group, total = defaultdict[str, list[Item]](list), 0.0
    for _, own in sorted(speakers.items()):
        taken = 0.0
        for _, block, item in sorted(own, key=lambda one: one[0]):
            if taken < seconds:
                group[block].append(item)
                taken += item.duration
        if (total := total + taken) >= _GROUP_SECONDS:
            yield dict(sorted(group.items()))
            group, total = defaultdict(list), 0.0
    if group:
        yield dict(sorted(group.items()))


def mapping_groups(dataset: Dataset) -> Iterator[dict[str, list[Item]]]:
    """Those that maps come from. A map that training sees owes nothing to the test set."""
    items = (item for block in dataset.blocks for item in dataset.items(block))
    others = {item.speaker for item in items if item.role is not Role.TEST}
    return speaker_groups(
        dataset, lambda item: item.role is not Role.TEST or item.speaker not in others
    )


def write_maps(path: Path, maps: Mapping[str, Matrix]) -> None:
    with replacing(path) as stream:
        stream.write(safetensors.numpy.save({f"/{name}": one for name, one in maps.items()}))


def read_maps(path: Path, aligner: Aligner) -> dict[str, Matrix]:
    arrays = safetensors.numpy.load_file(path) if aligner.takes_maps else {}
    return {name[1:]: np.asarray(one) for name, one in arrays.items()}
