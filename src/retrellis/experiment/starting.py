"""The first model: a flat start on a bounded share of the corpus, or one that was saved."""

from dataclasses import replace

import numpy as np

from retrellis.alignment.aligner import Aligner, Member
from retrellis.alignment.cutting import End, Piece, cut, ends_of
from retrellis.alignment.model_file import load, save_aligner
from retrellis.alignment.spec import fewest_frames, fewest_phones
from retrellis.corpus.lexicon import Lexicon
from retrellis.errors import RetrellisError
from retrellis.experiment.dataset import Dataset, Role
from retrellis.experiment.job import Job
from retrellis.experiment.lineage import inputs_step
from retrellis.experiment.naming import MODEL, START
from retrellis.experiment.store import read_features
from retrellis.hmm.band import full_band
from retrellis.hmm.graph import expand
from retrellis.models.flat_start import Trellis, flat_start
from retrellis.models.gaussian import observations
from retrellis.models.steps import GaussianStep

_SECONDS = 600  # of speech; more costs time, and the iterations that follow see the rest
_LONGEST = 40  # seconds; a longer utterance is cut, and used only if there is too little else
_LONG_SHARE = (120, 400)  # the fewest and the most seconds from the two ends of a long one


def take_saved_model(job: Job) -> None:
    assert job.config.model is not None
    dataset, saved = Dataset(job.plan), load(job.config.model, device="cpu")
    lineage = [
        *saved.lineage,
        inputs_step(job.plan, dataset.spec.phoneset),
        {"step": "saved model"},
    ]
    lexicon = saved.lexicon if dataset.lexicon is None else dataset.lexicon
    model = replace(saved, spec=dataset.spec, lexicon=lexicon, lineage=lineage)
    save_aligner(model, job.layout.file(START, MODEL))


def start_flat(job: Job) -> None:
    dataset = Dataset(job.plan)
    spec, lexicon, topology = dataset.spec, dataset.lexicon, dataset.spec.topology()
    assert lexicon is not None
    trellises = []
    for features, words in _pieces(dataset, lexicon, job):
        num_phones = sum(fewest_phones(word, lexicon) for word in words)
        if len(features) >= fewest_frames(num_phones, spec.states_per_phone, spec.skip_weight):
            graph = expand(spec.graph(words, lexicon), topology)
            seen = observations(features, spec.projection)
            trellises.append(Trellis(seen, graph, full_band(graph, len(seen))))
    if not trellises:
        raise RetrellisError("the recordings are far longer than their transcripts could last")
    gaussians, frames = flat_start(
        trellises, spec.projection, len(spec.phoneset), spec.states_per_phone, threads=job.threads
    )
    record = {"step": "flat start", "computed_with": gaussians.computed_with}
    lineage = [inputs_step(job.plan, spec.phoneset), record]
    members = [Member(GaussianStep(), gaussians)]
    aligner = Aligner(spec, lexicon, members, np.rint(frames).astype(np.int64), lineage)
    save_aligner(aligner, job.layout.file(START, MODEL))


def _pieces(dataset: Dataset, lexicon: Lexicon, job: Job) -> list[Piece]:
    spec, short, long = dataset.spec, list[Piece](), list[End]()
    num_long = sum(
        one.duration > _LONGEST for block in dataset.blocks for one in dataset.items(block)
    )
    seconds = float(np.clip(_SECONDS / max(num_long, 1), *_LONG_SHARE))
    chosen = dataset.sample(
        Role.TRAIN, str(job.config.seed), _SECONDS, lambda one: min(one.duration, seconds), _LONGEST
    )
    for block, ids in chosen.items():
        items = [item for item in dataset.items(block) if item.id in ids]
        for item, input in zip(items, dataset.inputs(block, items), strict=True):
            piece = Piece(input.features, item.words or [])
            if item.duration <= _LONGEST:
                short.append(piece)
                continue
            if spec.preproc is not None:  # long pauses would upset the even pace
                [raw] = read_features(job.plan, block, [item.row])
                piece = Piece(piece.features[spec.preproc.near_speech(raw)], piece.words)
            if len(piece.features) >= sum(fewest_phones(w, lexicon) for w in piece.words):
                long += ends_of(piece, int(spec.clock.seconds_to_frames(seconds / 2)), lexicon)
    return [*short, *(cut(long, lexicon, spec, job.threads) if long else ())]
