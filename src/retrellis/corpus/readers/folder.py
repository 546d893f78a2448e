"""A corpus as a folder of recordings with their transcripts beside them, or as one recording.

Paths are plain strings here, because a Path for each file would take most of the time.
"""

import glob
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from retrellis.characters import compose
from retrellis.corpus import audio
from retrellis.corpus.channels import has_separate_tracks
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.layouts import find_distant_texts, read_listed_texts
from retrellis.corpus.records import (
    MAX_UTTERANCES,
    CorpusOptions,
    Record,
    check_count,
    list_records,
    probe_files,
    segment_id,
)
from retrellis.corpus.slip import slip_findings
from retrellis.corpus.speaker_tiers import TierChooser
from retrellis.corpus.transcript_choice import QUALIFIER, choose_transcripts
from retrellis.corpus.transcripts import (
    DOCUMENT_READERS,
    TEXT_READERS,
    TIER_READERS,
    TextTier,
    TieredFile,
    explain_unreadable,
    is_like_a_transcript,
    read_transcripts,
    suffix_of,
    typed_text,
)
from retrellis.corpus.utterance import Listing
from retrellis.errors import RetrellisError
from retrellis.file_names import relative_name
from retrellis.findings import Finding, note, rejection, rejections

TRANSCRIPT_SUFFIXES = (*TEXT_READERS, *DOCUMENT_READERS)
TIERED_SUFFIXES = tuple(TIER_READERS)
MAX_FILES = 4 * MAX_UTTERANCES
_AUDIO_FOLDERS = {"wav", "wavs", "audio", "clips", "flac", "mp3", "recordings", "sound", "sounds"}

_Paths = dict[str, str]  # by id


class _Files:
    """The files of a corpus that may be inputs, by their ids."""

    def __init__(self, corpus: Path, options: CorpusOptions) -> None:
        self.recordings = defaultdict[str, list[str]](list)  # several may share an id
        kinds = (*TRANSCRIPT_SUFFIXES, *TIERED_SUFFIXES)
        self.by_suffix: dict[str, _Paths] = {suffix: {} for suffix in kinds}
        for number, (name, path) in enumerate(_find_files(corpus, options)):
            id, dot, ending = name.rpartition(".")
            if (suffix := dot + ending.lower()) in audio.SUFFIXES:
                self.recordings[id].append(path)
                check_count(len(self.recordings))
            elif suffix in self.by_suffix:
                paths = self.by_suffix[suffix]
                paths[id] = min(path, paths.get(id, path))
            if number == MAX_FILES:
                raise RetrellisError(f"it holds over {MAX_FILES} files, which is the limit")

    def preferring(self, suffixes: Sequence[str]) -> _Paths:
        """Give each id's file with the earliest of these suffixes."""
        paths: _Paths = {}
        for suffix in reversed(suffixes):
            paths |= self.by_suffix[suffix]
        return paths

    def recording_of(self, name: str, suffix: str) -> str | None:
        """Find the id of the recording that a transcript is named after."""
        if name in self.recordings:
            return name
        id = QUALIFIER.sub("", name)
        is_named_in_full = suffix == ".txt" and suffix_of(name) in audio.SUFFIXES  # talk.wav.txt
        may_be_qualified = suffix in DOCUMENT_READERS or is_named_in_full
        return id if may_be_qualified and id in self.recordings else None

    def beside(self, ids: Collection[str]) -> dict[str, list[str]]:
        """List the paths of the transcripts that are named after each of these recordings."""
        found = defaultdict[str, list[str]](list)
        for suffix, paths in self.by_suffix.items():
            for name, path in paths.items():
                if (id := self.recording_of(name, suffix)) is not None and id in ids:
                    found[id].append(path)
        return found


def matches(path: Path, options: CorpusOptions) -> bool:
    return path.is_dir() or audio.is_recording(path)


def read(path: Path, cache: FileCache, options: CorpusOptions) -> Listing:
    """List every recording. If no transcripts are wanted, each is one utterance."""
    files = _Files(path, options)
    recordings, findings = _choose_recordings(files)
    speakers = folder_speakers(recordings)
    plain: _Paths = {}
    tiered: _Paths = {}
    texts: dict[str, Any] = {}  # or the errors that reading them raised
    if options.transcripts:
        beside = files.beside(recordings)
        # A corpus's own texts come before the documents that it keeps beside its recordings.
        bare = files.recordings.keys() - files.preferring((*TEXT_READERS, *TIERED_SUFFIXES))
        txt_files = files.by_suffix[".txt"]
        distant = find_distant_texts(bare, txt_files)
        findings += _transcripts_without_audio(files, set(distant.values()), options.other_inputs)
        wanted = (bare & recordings.keys()) - distant.keys()
        listed = read_listed_texts(wanted, files.recordings, txt_files)
        speakers |= listed.speakers
        texts |= listed.texts
        beside |= {id: [txt_files[name]] for id, name in distant.items() if id in recordings}
        unlisted = {id: paths for id, paths in beside.items() if id not in texts}
        chosen_files, remarks = choose_transcripts(unlisted, cache, options)
        findings += [*listed.findings, *remarks]
        tiered = {id: path for id, path in chosen_files.items() if suffix_of(path) in TIER_READERS}
        plain = _only(chosen_files, chosen_files.keys() - tiered.keys())
        refused = rejections([*listed.findings, *remarks])
        recordings = _only(recordings, recordings.keys() - refused.keys())

    records = []
    texts |= read_transcripts(plain, cache)
    given = options.text if options.transcripts else None
    for id, recording in recordings.items():
        if isinstance(found := texts.get(id, given), Exception):
            findings.append(rejection("transcript", id, explain_unreadable(plain[id], found)))
        elif found is not None:
            text, turns, remark = typed_text(found, options.speaker_labels)
            records.append(Record(id, recording, text, speakers[id], turns=turns))
            if remark:
                findings.append(note("speaker labels", id, remark))
        elif id not in tiered:
            records.append(Record(id, recording, None, speakers[id]))

    chooser, taken = TierChooser(options.tiers if options.transcripts else ()), set(recordings)
    for id, tiers in _read_tiers(tiered, recordings, cache):
        file, recording = Path(tiered[id]).name, recordings[id]
        if isinstance(tiers, Exception):
            findings.append(rejection("transcript", id, explain_unreadable(file, tiers)))
        elif chosen := chooser.choose(tiers, file, partial(_has_two_tracks, recording, cache)):
            whole = Record(id, recording, None, speakers[id], recording=id, transcript=tiered[id])
            for tier in chosen:
                records += _tier_records(whole, tier, taken)
        else:
            which = "that `tiers` names" if options.tiers else "of a speaker"
            findings.append(rejection("transcript", id, f"{file} has no text in a tier {which}"))
    if errors := chooser.findings():
        return Listing(findings=errors)
    findings.sort(key=lambda finding: finding.subject)
    listing = list_records(records, findings, cache, options)
    listing.findings += slip_findings(listing.utterances)
    return listing


def has_transcripts(folder: Path, options: CorpusOptions) -> bool:
    """Tell whether any recording has plain text or tiers beside it."""
    files = _Files(folder, options)
    transcripts = files.preferring((*TEXT_READERS, *TIERED_SUFFIXES))
    return not transcripts.keys().isdisjoint(files.recordings)


def folder_transcripts(folder: Path, cache: FileCache, options: CorpusOptions) -> dict[str, str]:
    """Read only the transcripts, by id, for features that exist already."""
    paths = _Files(folder, options).preferring(tuple(TEXT_READERS))
    texts = dict(sorted(read_transcripts(paths, cache).items()))
    for id, text in texts.items():
        if isinstance(text, Exception):
            raise RetrellisError(explain_unreadable(paths[id], text))
    return {id: text for id, text in texts.items() if id.isprintable()}


def folder_speakers(ids: Collection[str]) -> dict[str, str]:
    """Name each id's speaker: the recording's own folder, or the recording if it lies in none.

    If two folders have one name, as in `ana/day1` and `bo/day1`, speakers are named by their
    whole paths, so that two people are never taken for one.
    """
    folders = {id: _speakers_folder(id) for id in ids}
    names = Counter(folder.rpartition("/")[2] for folder in set(folders.values()))
    if max(names.values(), default=1) > 1:
        return folders
    return {id: folder.rpartition("/")[2] for id, folder in folders.items()}


def _speakers_folder(id: str) -> str:
    *folders, name = id.split("/")
    while len(folders) > 1 and folders[-1].lower() in _AUDIO_FOLDERS:
        folders.pop()
    # A name such as LibriSpeech's 19/198/19-198-0001 shows that its folder is a chapter's.
    prefixes = tuple(dash.join([*folders[-2:], ""]) for dash in "-_")
    if len(folders) > 1 and name.startswith(prefixes):
        folders.pop()
    return "/".join(folders) or name


def _find_files(corpus: Path, options: CorpusOptions) -> Iterator[tuple[str, str]]:
    """Yield each file's name below the corpus, with its path."""
    if not corpus.is_file():
        skipped = relative_name((options.passing or corpus).resolve(), corpus.resolve())
        yield from _walk(str(corpus), "", compose(skipped) + "/", ())
        return
    yield compose(corpus.name), str(corpus)
    if options.transcripts and options.text is None:
        for path in corpus.parent.glob(f"{glob.escape(corpus.stem)}.*"):
            suffix = path.suffix.lower()
            is_qualified = suffix in (*DOCUMENT_READERS, ".txt") and (
                QUALIFIER.sub("", path.stem) == corpus.stem
            )
            is_transcript = suffix in (*TRANSCRIPT_SUFFIXES, *TIERED_SUFFIXES)
            if is_qualified or (is_transcript and path.stem == corpus.stem):
                yield compose(path.name), str(path)


def _walk(
    folder: str, prefix: str, skipped: str, ancestors: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    """Yield the names and paths of all but hidden files. Links may lead in a circle."""
    if prefix == skipped or (real := os.path.realpath(folder)) in ancestors:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith("."):
                name = prefix + compose(entry.name)  # a Mac may decompose only some names
                if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                    yield from _walk(entry.path, f"{name}/", skipped, (*ancestors, real))
                else:
                    yield name, entry.path


def _only(paths: _Paths, ids: Collection[str]) -> _Paths:
    return {id: path for id, path in paths.items() if id in ids}


def _printable(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _choose_recordings(files: _Files) -> tuple[_Paths, list[Finding]]:
    """Give each id's recording, and reject the ids that have no single best one."""
    recordings, findings = {}, []
    for id, paths in files.recordings.items():
        if _printable(id) != id:
            findings.append(rejection("audio", _printable(id), "its name is not UTF-8; rename it"))
        elif len(paths) == 1:
            recordings[id] = paths[0]
        else:
            best, *rivals = audio.preferred_recordings(paths)
            problem = " and ".join(sorted(Path(path).name for path in paths)) + " share this id"
            if rivals:
                findings.append(rejection("audio", id, f"{problem}; rename or remove one"))
            else:
                findings.append(note("namesakes", id, f"{problem}; {Path(best).name} is used"))
                recordings[id] = best
    return recordings, findings


def _transcripts_without_audio(
    files: _Files, used: Collection[str], other_inputs: Collection[Path]
) -> Iterator[Finding]:
    folders = {id.rpartition("/")[0] for id in files.recordings}
    # A file with times in a folder without recordings is passed over, as it may be a result.
    transcripts = {
        id: path
        for id, path in files.preferring((*TIERED_SUFFIXES, ".cha", ".trs", ".srt", ".vtt")).items()
        if id.rpartition("/")[0] in folders and not files.recording_of(id, suffix_of(path))
    }
    known = {path.resolve() for path in other_inputs}
    for id, path in files.by_suffix[".txt"].items():
        has_audio = (
            id in used or id in files.recordings or id.rpartition(".")[0] in files.recordings
        )
        if not has_audio and Path(path).resolve() not in known and is_like_a_transcript(Path(path)):
            transcripts[id] = path
    for id, path in (transcripts | files.by_suffix[".lab"]).items():
        if id not in files.recordings:
            problem = f"{_printable(Path(path).name)} has no recording beside it"
            yield rejection("audio", _printable(id), problem)


def _read_tiers(
    transcripts: _Paths, recordings: _Paths, cache: FileCache
) -> Iterator[tuple[str, list[TextTier] | Exception]]:
    """Yield each id with its tiers in its recording's time, or with what kept them unread."""
    infos = probe_files((recordings[id] for id in transcripts), cache)
    for id, found in read_transcripts(transcripts, cache).items():
        info = infos[recordings[id]]  # a faulty recording is reported later, with its utterances
        clock = None if isinstance(info, str) else info.praat_clock
        if not isinstance(found, Exception):
            try:
                found = TieredFile.from_json(found).in_time_of(Path(recordings[id]).name, clock)
            except RetrellisError as cause:
                found = cause
        yield id, found


def _has_two_tracks(path: str, cache: FileCache) -> bool:
    try:
        return bool(cache.get("two tracks", [Path(path)], partial(has_separate_tracks, path)))
    except (RetrellisError, OSError):
        return False


def _tier_records(whole: Record, tier: TextTier, taken: set[str]) -> Iterator[Record]:
    """Cut a whole recording's record into one for each interval of a tier."""
    if "/" not in whole.id:
        speaker = tier.name
    elif whole.speaker.rpartition("/")[2] == tier.name:
        speaker = whole.speaker
    else:
        speaker = f"{whole.speaker}/{tier.name}"
    for start, end, text in tier.intervals:
        id = segment_id(whole.id, tier.name, start, taken)
        yield whole._replace(
            id=id, text=text, speaker=speaker, start=start, end=end, tier=tier.name
        )
