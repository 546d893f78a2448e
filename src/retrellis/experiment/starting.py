"""The flat start: a first model from a bounded share of the corpus, in one job."""

import numpy as np

from retrellis.alignment.aligner import Aligner, Member
from retrellis.alignment.model_file import save_aligner
from retrellis.corpus.blocks import id_hash
from retrellis.experiment.dataset import Dataset, Item, Role
from retrellis.experiment.job import Job
from retrellis.experiment.lineage import inputs_step
from retrellis.experiment.naming import MODEL, START
from retrellis.hmm.band import full_band
from retrellis.hmm.graph import expand
from retrellis.models.flat_start import Trellis, flat_start
from retrellis.models.gaussian import observations
from retrellis.models.steps import GaussianStep

_SECONDS = 600  # of speech; more costs time, and the iterations that follow see the rest
_LONGEST = 40  # seconds; a longer utterance is used only if there is too little else


def start_flat(job: Job) -> None:
    dataset = Dataset(job.plan)
    spec, lexicon, topology = dataset.spec, dataset.lexicon, dataset.spec.topology()
    assert lexicon is not None
    trellises = []
    for block, items in _choose(dataset, job.config.seed).items():
        for item, input in zip(items, dataset.inputs(block, items), strict=True):
            graph = expand(spec.graph(item.words or [], lexicon), topology)
            seen = observations(input.features, spec.plain_columns)
            trellises.append(Trellis(seen, graph, full_band(graph, len(seen))))
    gaussians, frames = flat_start(
        trellises, len(spec.phoneset), spec.states_per_phone, threads=job.threads
    )
    record = {"step": "flat start", "computed_with": gaussians.computed_with}
    lineage = [inputs_step(job.plan, spec.phoneset), record]
    members = [Member(GaussianStep(), gaussians)]
    aligner = Aligner(spec, lexicon, members, np.rint(frames).astype(np.int64), lineage)
    save_aligner(aligner, job.layout.file(START, MODEL))


def _choose(dataset: Dataset, seed: int) -> dict[str, list[Item]]:
    """By block."""
    ranked = sorted(
        (max(item.duration, _LONGEST), id_hash(item.id, str(seed)), item.duration, block, item.id)
        for block in dataset.blocks
        for item in dataset.items(block)
        if item.role is Role.TRAIN
    )
    chosen: dict[str, set[str]] = {}
    total = 0.0
    for _, _, duration, block, id in ranked:
        if total < _SECONDS:
            chosen.setdefault(block, set()).add(id)
            total += duration
    return {
        block: [item for item in dataset.items(block) if item.id in chosen[block]]
        for block in sorted(chosen)
    }
