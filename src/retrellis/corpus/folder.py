"""A corpus as a folder: recordings, each with its transcript beside it."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from retrellis.corpus import audio
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.findings import Finding, rejection
from retrellis.corpus.text import compose
from retrellis.corpus.utterance import AudioSpan, Listing, Utterance
from retrellis.errors import FormatError, RetrellisError
from retrellis.files import read_text
from retrellis.formats.label_folders import files_below
from retrellis.parallel import ordered_map

TRANSCRIPT_SUFFIXES = (".lab", ".txt")  # in order of preference
MAX_TRANSCRIPT_BYTES = 4_000_000  # some sixty hours of speech


def list_folder(
    folder: Path, cache: FileCache, *, transcripts: bool, passing: Path | None
) -> Listing:
    """Every recording below `folder`, except in `passing`, where results go."""
    files = _files_by_id(folder, passing)

    def examine(id: str) -> Utterance | Finding | None:
        if (shown := os.fsencode(id).decode(errors="backslashreplace")) != id:
            is_input = files[id].keys() & {*audio.SUFFIXES, ".lab"}
            return (
                rejection("audio", shown, "its name is not UTF-8; rename it") if is_input else None
            )
        suffixes = sorted(audio.SUFFIXES & files[id].keys())
        recordings = [path for suffix in suffixes for path in files[id][suffix]]
        if not recordings:
            return _explain_no_audio(id, files[id], transcripts)
        if len(recordings) > 1:
            names = " and ".join(path.name for path in recordings)
            return rejection("audio", id, f"{names} share this id; rename or remove one")
        try:
            span = whole_recording(recordings[0], cache)
            text = _transcript(files[id], cache) if transcripts else None
        except audio.AudioError as cause:
            return rejection("audio", id, f"{recordings[0].name}: {cause}")
        except RetrellisError as cause:
            return rejection("transcript", id, str(cause))
        return Utterance(id, 0, id.partition("/")[0], text, span)

    listing = Listing()
    for found in ordered_map(examine, sorted(files), os.cpu_count() or 1):
        if isinstance(found, Finding):
            listing.findings.append(found)
        elif found is not None:
            listing.utterances.append(replace(found, position=len(listing.utterances)))
    return listing


def folder_transcripts(folder: Path, cache: FileCache, *, passing: Path) -> dict[str, str]:
    """The transcripts alone, by id, for features that exist already."""
    texts = {id: _transcript(files, cache) for id, files in _files_by_id(folder, passing).items()}
    return {id: text for id, text in texts.items() if text is not None and id.isprintable()}


def whole_recording(path: Path, cache: FileCache) -> AudioSpan:
    try:
        info = audio.AudioInfo(*cache.get("audio", [path], lambda: list(audio.probe(str(path)))))
    except OSError as cause:
        raise audio.AudioError(f"it cannot be read: {cause.strerror}") from None
    return AudioSpan(str(path), None, info.digest, info.sample_rate, 0, info.num_samples)


def _files_by_id(folder: Path, passing: Path | None) -> dict[str, dict[str, list[Path]]]:
    """By id, then by suffix in lower case."""
    skipped = compose(os.path.relpath((passing or folder).resolve(), folder.resolve())) + "/"
    files: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in sorted(files_below(folder)):
        name = compose(path.relative_to(folder).as_posix())  # a Mac may decompose only some names
        if not name.startswith(skipped):
            files[name.removesuffix(compose(path.suffix))][path.suffix.lower()].append(path)
    return files


def _transcript(files: dict[str, list[Path]], cache: FileCache) -> str | None:
    path = next((files[suffix][0] for suffix in TRANSCRIPT_SUFFIXES if suffix in files), None)
    if path is None:
        return None
    try:
        if path.stat().st_size > MAX_TRANSCRIPT_BYTES:
            raise RetrellisError(f"{path.name} is over the limit of {MAX_TRANSCRIPT_BYTES} bytes")
        return str(cache.get("text", [path], lambda: read_text(path)))
    except FormatError as cause:
        raise RetrellisError(f"{path.name}: {cause.problem}") from None
    except OSError as cause:
        raise RetrellisError(f"{path.name} cannot be read: {cause.strerror}") from None


def _explain_no_audio(id: str, files: dict[str, list[Path]], transcripts: bool) -> Finding | None:
    """None for files that are no input, such as a README or the lexicon."""
    if unreadable := sorted(audio.UNREADABLE_SUFFIXES & files.keys()):
        problem = f"{unreadable[0]} files cannot be read; convert it to WAV or FLAC"
        return rejection("audio", id, problem)
    if transcripts and ".lab" in files:
        return rejection("audio", id, f"{files['.lab'][0].name} has no recording beside it")
    return None
