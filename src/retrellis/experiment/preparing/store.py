"""Features by block: computed once into the shared store, or read from the user's archive."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from retrellis.corpus.archive import read_archive
from retrellis.corpus.audio import AudioError, AudioReader
from retrellis.corpus.utterance import AudioSpan
from retrellis.experiment.planning.plan import Block, Plan
from retrellis.experiment.running.job import Job
from retrellis.features.normalise import Moments
from retrellis.features.preproc import DETAIL_BANDS
from retrellis.files import mark_in_use, replacing, write_text
from retrellis.formats.pfile import Pfile, PfileWriter
from retrellis.parallel import ordered_map


class BlockIndex(BaseModel):
    moments: dict[str, Moments] = {}  # by id, in the order of the block's pfiles
    failures: dict[str, str] = {}  # by id, why there are no features


def compute_features(job: Job) -> None:
    """Those of a group's blocks that no experiment has computed yet."""
    plans = [job.plan, *map(job.plan.for_set, job.plan.sets)]
    owners = {block.name: plan for plan in plans for block in plan.blocks}
    layout, verified = job.layout, set[str]()

    def compute(block: Block) -> None:
        with (path := layout.store / f".{block.name}.lock").open("w") as lock:
            mark_in_use(lock)  # another experiment may be at it
            if not all(file.exists() for file in layout.block_files(block.name)):
                _compute_block(owners[block.name], block.name, verified)
            path.unlink(missing_ok=True)

    layout.store.mkdir(exist_ok=True)
    list(ordered_map(compute, job.plan.feature_groups[job.wildcards["group"]], job.threads))
    write_text(layout.feature_mark(job.wildcards["group"]), "")


def _compute_block(plan: Plan, block: str, verified: set[str]) -> None:
    preproc, layout = plan.config.preproc, plan.layout
    reader, index = AudioReader(preproc.sample_rate), BlockIndex()
    with ExitStack() as stack:
        writers = [
            stack.enter_context(PfileWriter(stack.enter_context(replacing(path)), width))
            for path, width in (
                (layout.block_features(block), preproc.width),
                (layout.block_detail(block), DETAIL_BANDS),
            )
        ]
        spans = {u.id: u.source for u in plan.utterances(block) if isinstance(u.source, AudioSpan)}
        for id in sorted(spans, key=lambda id: (spans[id].recording or id, spans[id].start)):
            span = spans[id]
            if span.digest not in verified:
                reader.verify(span)
                verified.add(span.digest)
            try:
                spectra = preproc.compute(reader.read(span))
            except AudioError as cause:
                index.failures[id] = f"the recording cannot be used: {cause}"
                continue
            index.moments[id] = preproc.moments(spectra.features)
            for writer, frames in zip(writers, spectra, strict=True):
                writer.write(frames)
    write_text(layout.block_index(block), index.model_dump_json())


def read_index(plan: Plan, block: str) -> BlockIndex:
    """For a user's archive, this reads and checks the block's features."""
    if plan.archive is None:
        return BlockIndex.model_validate_json(plan.layout.block_index(block).read_bytes())
    index, utterances = BlockIndex(), plan.utterances(block)
    matrices = read_archive(plan.archive, utterances, allow_commands=plan.config.allow_commands)
    for utterance, features in zip(utterances, matrices, strict=True):
        if problem := describe_bad_values(features):
            index.failures[utterance.id] = problem
        else:
            index.moments[utterance.id] = Moments.of(features)
    return index


def describe_bad_values(features: NDArray[np.float32]) -> str | None:
    if np.isfinite(features).all():
        return None
    frames, columns = np.nonzero(~np.isfinite(features))
    value = features[frames[0], columns[0]]
    kind = "NaN" if np.isnan(value) else f"infinite ({value})"
    more = f", and {len(frames) - 1} more values are not finite" if len(frames) > 1 else ""
    return f"frame {frames[0]}, column {columns[0]} is {kind}{more}"


def read_features(plan: Plan, block: str, rows: Sequence[int]) -> Iterator[NDArray[np.float32]]:
    """Raw features. A row is a place in the block's pfile, or else among its utterances."""
    if plan.archive is None:
        return map(Pfile(plan.layout.block_features(block)).features, rows)
    utterances = plan.utterances(block)
    chosen = [utterances[row] for row in rows]
    return read_archive(plan.archive, chosen, allow_commands=plan.config.allow_commands)


def read_detail(plan: Plan, block: str, rows: Sequence[int]) -> Iterator[NDArray[np.float32]]:
    return map(Pfile(plan.layout.block_detail(block)).features, rows)
