"""Publishing a dataset's TextGrids and exports in a folder, for `run` and for `align` alike."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, get_args

from retrellis.acoustic_model.model import AcousticModel
from retrellis.align.results import AlignedUtterance, Results
from retrellis.errors import RetrellisError
from retrellis.export.clips import publish_clips
from retrellis.export.labels import publish_features, publish_labels
from retrellis.export.names import (
    FEATURES,
    MORE_UNKNOWN_WORDS,
    OUTPUT_NAMES,
    PRONUNCIATIONS,
    SUBTITLES,
    UNKNOWN_WORDS,
    is_per_recording,
    labels_name,
)
from retrellis.export.outputs import OUTPUTS
from retrellis.export.settings import ExportSettings
from retrellis.export.subtitles import Kind, format_subtitles
from retrellis.export.textgrid import recording_files
from retrellis.formats.label_folders import utterance_path
from retrellis.interop.spraak import format_units
from retrellis.lexicon.readers import format_language_words, format_unknown_words
from retrellis.ownership import Obstacle, Publisher

_SUBTITLE_KINDS: tuple[Kind, ...] = get_args(Kind)
RecordingFile = tuple[str, bytes]  # its name below the results, and its content


def format_recording(
    recording: Sequence[AlignedUtterance], folder: Path, grid_folder: str, settings: ExportSettings
) -> Iterator[RecordingFile]:
    """Make a recording's TextGrid, ELAN file and subtitles, which are to lie below `folder`."""

    def name(subfolder: str, suffix: str) -> str:
        return utterance_path(Path(subfolder), recording[0].recording, suffix).as_posix()

    for suffix, content in recording_files(recording, folder / grid_folder, settings):
        yield name(grid_folder, suffix), content
    for kind in _SUBTITLE_KINDS:
        if kind in settings.outputs:
            yield name(SUBTITLES, f".{kind}"), format_subtitles(recording, kind).encode()


def publish_alignments(
    publisher: Publisher,
    results: Results,
    settings: ExportSettings,
    grid_folder: str = "",
    files: Iterable[RecordingFile] | None = None,
) -> dict[str, Any]:
    """Write the TextGrids below `grid_folder`, the list of OOVs, and what the settings ask for.

    `files` are the recordings' files, if the caller has them. Returns what the summary is to say.
    """
    dataset = results.dataset
    if files is None:
        recordings = results.grouped(attrgetter("recording"), attrgetter("alignment.start"))
        files = itertools.chain.from_iterable(
            format_recording(recording, publisher.folder, grid_folder, settings)
            for recording in recordings
        )
    publisher.write_many(files)
    oov_list = name_oov_list(publisher)
    if dataset.lexicon is not None and dataset.info.oov_counts:
        publisher.write_text(
            oov_list, format_unknown_words(dataset.info.oov_counts, dataset.lexicon)
        )
    if dataset.lexicon is not None and dataset.lexicon.from_language:
        if publisher.obstacle(PRONUNCIATIONS) is Obstacle.INPUT:  # the user has given it back
            publisher.disown(PRONUNCIATIONS)
        else:
            publisher.write_text(PRONUNCIATIONS, format_language_words(dataset.lexicon))
    for format in sorted(set(settings.export_labels) - {"ilab"}):  # a run always writes that
        publish_labels(publisher, results, format, settings.labels_sample_rate)
    for output in sorted(OUTPUTS.keys() & settings.outputs):
        for name, parts in OUTPUTS[output](results, settings):
            with publisher.open(name) as stream:
                stream.writelines(part.encode() for part in parts)
    if settings.export_features:
        publish_features(publisher, dataset)
    if "clips" in settings.outputs:
        return {"clips": publish_clips(publisher, results, settings)}
    return {}


def export_names(settings: ExportSettings) -> list[str]:
    """Name the files that the settings ask for, but for those of each recording."""
    exports = [name for output in settings.outputs for name in OUTPUT_NAMES[output]]
    labels = (labels_name(format) for format in settings.export_labels if format != "ilab")
    exports += [name for name in labels if not is_per_recording(name)]
    return [*exports, FEATURES] if settings.export_features else exports


def check_exports(settings: ExportSettings, archive: Path | None) -> None:
    if archive is not None and settings.export_features:
        raise RetrellisError(f"export_features: the features are in {archive}; it is not copied")


def final_units(model: AcousticModel, *, is_asked: bool) -> str | None:
    """Write the model's tree as a `.cd` file, if it has context or somebody asks for it."""
    if model.tree.asks_word_position or not (model.tree.has_context or is_asked):
        return None
    return format_units(model.tree, model.config.phoneset)


def name_oov_list(publisher: Publisher) -> str:
    """Choose a free name for the OOV list. One that was given back as a lexicon is the user's."""
    numbered = (f"more_{number}_{UNKNOWN_WORDS}" for number in itertools.count(2))
    for name in itertools.chain([UNKNOWN_WORDS, MORE_UNKNOWN_WORDS], numbered):
        obstacle = publisher.obstacle(name)
        if obstacle is None:
            break
        if obstacle is Obstacle.INPUT:
            publisher.disown(name)
    return name
