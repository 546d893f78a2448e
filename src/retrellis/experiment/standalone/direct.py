"""The rules' functions in order, in this process, for work too small to be worth a workflow."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from retrellis.errors import RetrellisError
from retrellis.experiment.finishing import exporting, publishing
from retrellis.experiment.finishing.ledger import Publisher, read_ledger
from retrellis.experiment.iterating import aligning, merging, starting
from retrellis.experiment.planning.drafting import Draft
from retrellis.experiment.planning.lineage import read_summary
from retrellis.experiment.preparing import checks, corrections, given_labels, later_checks, store
from retrellis.experiment.preparing.dataset import Dataset
from retrellis.experiment.running.job import Job
from retrellis.experiment.settings.config import Config
from retrellis.experiment.settings.naming import SUMMARY, Iteration
from retrellis.experiment.settings.result_names import (
    FINDINGS,
    LEDGER,
    REJECTED,
    TABLE,
    TEXTGRIDS,
    UNKNOWN_WORDS,
    VERDICTS,
)
from retrellis.experiment.settings.validation import validate


class Direct:
    def __init__(self, config: Config, threads: int = 1, destination: Path | None = None) -> None:
        draft = Draft(config)
        draft.save()
        self.plan, self._threads, self._destination = draft.plan, threads, destination

    def call(self, function: Callable[[Job], None], **wildcards: object) -> None:
        values = {name: str(value) for name, value in wildcards.items()}
        function(
            Job(self.plan, self._threads, values, is_quiet=True, destination=self._destination)
        )

    def check(self) -> None:
        if self.plan.config.labels:
            self.call(given_labels.convert_labels)
        if self.plan.archive is None:
            self.call(checks.check_inputs)
        for group in self.plan.feature_groups:
            self.call(store.compute_features, group=group)
        self.call(checks.check_conformance)
        self.call(later_checks.check_settings)
        if self.plan.config.labels:
            self.call(merging.import_labels)
        if self.plan.config.corrections:
            self.call(corrections.import_corrections)

    def relabel(self, iteration: Iteration | None = None) -> None:
        """With the model of this iteration, or of the start."""
        wildcards = iteration._asdict() if iteration else {}
        for shard in range(len(self.plan.shards)):
            self.call(aligning.align_shard, shard=shard, **wildcards)
        self.call(merging.merge, **wildcards)


def align_corpus(
    settings: dict[str, Any], out: Path, threads: int
) -> tuple[dict[str, Any], list[str]]:
    """Put TextGrids and tables below `out`. Returns the summary, and the edited files kept."""
    config = validate(
        settings | {"basedir": os.devnull, "schedule": [], "max_rejected": 1, "recognition": None}
    )
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".retrellis-", dir=out) as basedir:
        run = Direct(config.model_copy(update={"basedir": Path(basedir)}), threads, out)
        results = run.plan.layout.results
        try:
            run.check()
        except RetrellisError as cause:  # its last line names a table that is about to vanish
            raise RetrellisError(str(cause).partition("\nThe checks found")[0]) from None
        run.call(starting.take_saved_model)
        run.relabel()
        run.call(exporting.export)
        run.call(publishing.publish)
        grids = sorted(path for path in (results / TEXTGRIDS).rglob("*") if path.is_file())
        files = {path.relative_to(results / TEXTGRIDS): path for path in grids}
        others = [
            name for name in read_ledger(results / LEDGER) if not name.startswith(f"{TEXTGRIDS}/")
        ]
        files |= {
            Path(name): results / name for name in (TABLE, VERDICTS, REJECTED, FINDINGS, *others)
        }
        with Publisher(out / LEDGER, removes_others=False) as publisher:
            for name, path in files.items():
                with publisher.open(out / name) as stream:
                    stream.write(path.read_bytes())
            for id, _ in Dataset(run.plan).overview.rejected:
                publisher.withdraw(f"{id}.TextGrid")
            if UNKNOWN_WORDS not in others and not config.extra_lexicon and not config.lexicon:
                publisher.withdraw(UNKNOWN_WORDS)
        return read_summary(results / SUMMARY), publisher.kept
