"""A corpus of any kind, as a list of utterances."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from retrellis.corpus.feature_archive import list_archive, list_locations
from retrellis.corpus.file_cache import FileCache
from retrellis.corpus.id_tables import read_id_table, speakers_in
from retrellis.corpus.readers import list_corpus
from retrellis.corpus.readers.folder import folder_speakers, folder_transcripts
from retrellis.corpus.readers.kaldi import table_findings
from retrellis.corpus.readers.spraak import cor_records
from retrellis.corpus.records import CorpusOptions
from retrellis.corpus.settings import CorpusSettings
from retrellis.corpus.utterance import MAX_HOURS, AudioSpan, Listing, Utterance
from retrellis.errors import RetrellisError, as_user_error
from retrellis.files import legacy_encoding
from retrellis.findings import CheckError, Finding, count_errors, error, rejection, rejections
from retrellis.formats.kaldi.data_dir import is_data_dir, read_data_dir
from retrellis.settings import validate


@dataclass(frozen=True)
class Corpus:
    """What was recorded and said. Iterating gives each `Utterance`.

    Attributes:
        utterances: The utterances that could be read, in the order of their ids or archive.
        findings: What was wrong with the others, and any remarks.
    """

    utterances: Sequence[Utterance] = field(repr=False)
    findings: Sequence[Finding] = field(repr=False)
    settings: CorpusSettings = field(repr=False)
    archive: Path | None = None  # of ready-made features; None if there are recordings
    archive_digest: str | None = field(default=None, repr=False)
    has_ids: bool = True  # False if the ids are just the positions

    @classmethod
    def read(cls, path: str | PathLike[str] | None = None, **settings: Any) -> "Corpus":
        """List a corpus. Its audio is not decoded yet.

        Args:
            path: A folder of recordings and transcripts, one recording, a
                table, Lhotse manifests, a Kaldi data directory or a SPRAAK `.cor` file.
            **settings: Any of the workflow's settings that say how to read a corpus, such as
                `text`, `tiers`, `channel`, `columns`, `encoding`, `utt2spk` or `features`.

        Raises:
            RetrellisError: If a setting is wrong, or nothing can be read.

        Examples:
            >>> corpus = Corpus.read("interviews", tiers=["Ana", "Bo"])
            >>> speakers = {utterance.speaker for utterance in corpus}
        """
        checked = validate(CorpusSettings, {"corpus": path and os.fspath(path), **settings})
        with as_user_error():
            corpus = read_corpus(checked, FileCache(None))
        if count_errors(corpus.findings):
            raise CheckError(corpus.findings)
        return corpus

    def filter(self, keep: Callable[[Utterance], bool]) -> "Corpus":
        """Select some utterances.

        Args:
            keep: A function that tells whether to keep an utterance.

        Examples:
            >>> anna = corpus.filter(lambda utterance: utterance.speaker == "anna")
        """
        return replace(self, utterances=list(filter(keep, self.utterances)), findings=[])

    @property
    def rejected(self) -> dict[str, str]:
        """The reason why each input that is no utterance was left out, by its id or path."""
        return rejections(self.findings)

    def __iter__(self) -> Iterator[Utterance]:
        return iter(self.utterances)

    def __len__(self) -> int:
        return len(self.utterances)


def feature_archive(settings: CorpusSettings, *, wants_audio: bool) -> Path | None:
    """Find the ready-made features. A data directory's are used unless its audio is wanted."""
    if settings.features is not None or settings.corpus is None:
        return settings.features
    scp = settings.corpus / "feats.scp"
    has_audio = (settings.corpus / "wav.scp").exists()
    return scp if scp.is_file() and not (wants_audio and has_audio) else None


def read_corpus(
    settings: CorpusSettings,
    cache: FileCache,
    *,
    wants_audio: bool = False,
    with_text: bool = True,
    passing: Path | None = None,
) -> Corpus:
    """List a corpus, with its faults as findings. `passing` is a folder to pass over."""
    archive = feature_archive(settings, wants_audio=wants_audio)
    options = settings.reader_options(with_text=with_text, passing=passing)
    with legacy_encoding(settings.encoding):
        if archive is None:
            assert settings.corpus is not None
            listing = _within_limit(list_corpus(settings.corpus, cache, options))
        else:
            listing = _list_features(settings, archive, cache, options)
        if settings.utt2spk is not None:
            _assign_speakers(listing, settings.utt2spk)
    return Corpus(
        listing.utterances,
        listing.findings,
        settings,
        archive,
        listing.archive_digest,
        listing.has_ids,
    )


def _within_limit(listing: Listing) -> Listing:
    """Refuse a recording that is too long by its header, so that it is never decoded."""
    utterances, listing.utterances = listing.utterances, []
    for utterance in utterances:
        source = utterance.source
        if isinstance(source, AudioSpan) and (hours := source.seconds / 3600) > MAX_HOURS:
            problem = f"it lasts {hours:.1f} hours, and the limit is {MAX_HOURS}; cut it into parts"
            listing.findings.append(rejection("length", utterance.id, problem))
        else:
            listing.utterances.append(utterance)
    return listing


def _assign_speakers(listing: Listing, utt2spk: Path) -> None:
    ids = {utterance.id for utterance in listing.utterances}
    table, repeats = read_id_table(utt2spk, ids)
    speakers = speakers_in(table)
    listing.findings += repeats
    if ids and not ids & speakers.keys():
        problem = f"it gives no speaker for any utterance, such as {min(ids)!r}"
        listing.findings.append(error("ids", utt2spk, problem))
    listing.utterances = [
        replace(utterance, speaker=speakers.get(utterance.id, utterance.speaker))
        for utterance in listing.utterances
    ]


def _list_features(
    settings: CorpusSettings, archive: Path, cache: FileCache, options: CorpusOptions
) -> Listing:
    """List an archive's utterances, with the speakers and texts that other files give them."""
    corpus, allowed = settings.corpus, settings.allow_commands
    tables = read_data_dir(corpus) if corpus is not None and is_data_dir(corpus) else None
    if tables is not None and settings.features is None:
        located = list(tables.features.items())
        listing = list_locations(located, archive, cache, allow_commands=allowed)
    else:
        listing = list_archive(archive, cache, allow_commands=allowed)
    speakers = _name_utterances(listing, settings.utterances) if settings.utterances else {}
    ids = {utterance.id for utterance in listing.utterances}
    texts: dict[str, str] = {}
    if tables is not None:
        texts = tables.texts
        speakers = tables.speakers | speakers
        listing.findings += table_findings(tables)
    elif corpus is not None and corpus.is_file():
        if corpus.suffix.lower() != ".cor":
            problem = "beside features, give the words as `transcripts`, a folder or a .cor"
            raise RetrellisError(f"{corpus}: {problem}")
        rows = cor_records(corpus, options.obsdir, options.suffix)
        texts = {row.id: row.text for row in rows if row.text is not None}
        speakers = {row.id: row.speaker for row in rows} | speakers
    elif corpus is not None:
        texts = folder_transcripts(corpus, cache, options)
        speakers = folder_speakers(texts) | speakers
    elif options.transcripts and settings.transcripts is not None:
        texts, repeats = read_id_table(settings.transcripts, ids)
        listing.findings += repeats
    if texts and ids and not ids & texts.keys():
        problem = (
            f"no id of a transcript (such as {min(texts)!r}) is that of any features (such as "
            f"{min(ids)!r}); for a pfile, `utterances` gives the ids"
        )
        listing.findings.append(error("ids", archive, problem))
    else:
        explained = ids | {finding.subject for finding in listing.findings}
        problem = "it has a transcript, but no features"
        listing.findings += [rejection("ids", id, problem) for id in texts if id not in explained]
    listing.utterances = [
        replace(utterance, speaker=speakers.get(utterance.id, ""), text=texts.get(utterance.id))
        for utterance in listing.utterances
    ]
    return listing


def _name_utterances(listing: Listing, path: Path) -> dict[str, str]:
    """Give ids to an archive that has none, and return the speakers that the file names."""
    ids = [utterance.id for utterance in listing.utterances]
    table, repeats = read_id_table(path, set(ids))
    listing.findings += repeats
    if listing.has_ids:
        problem = f"{path} does not list it"
        listing.findings += [error("ids", id, problem) for id in ids if id not in table]
    elif len(table) == len(ids):
        named = zip(listing.utterances, table, strict=True)
        listing.utterances = [replace(utterance, id=id) for utterance, id in named]
        listing.has_ids = True
    else:
        problem = f"it has {len(table)} ids, but the features have {len(ids)}"
        listing.findings.append(error("count", path, problem))
    return speakers_in(table)
