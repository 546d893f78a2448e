"""The settings that say where a corpus lies, and how to read it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from retrellis.corpus.audio import is_recording
from retrellis.corpus.readers import CORPUS_KINDS, is_corpus
from retrellis.corpus.readers.table import COLUMNS
from retrellis.corpus.records import CorpusOptions
from retrellis.files import standard_encoding_name
from retrellis.settings import Listed, Settings, Stage, UserPath, setting

if TYPE_CHECKING:
    _ColumnName = str
else:
    _ColumnName = Literal[tuple(COLUMNS)]


def _channel_number(value: object) -> object:
    return {"left": 1, "right": 2}.get(value.lower(), value) if isinstance(value, str) else value


_Channel = Annotated[int, Field(ge=1), BeforeValidator(_channel_number)]
_MAY_BE_FOLDERS = ("corpus", "labels", "obsdir", "corrections", "reference")
_listed = partial(setting, counts_by="listing")


class CorpusSettings(Settings):
    corpus: UserPath | None = _listed(
        None,
        Stage.DATA,
        "The recordings and their transcripts, as a folder, one recording, a table, a manifest, a "
        "Kaldi data directory or a `.cor` file.",
        "corpus",
        "cor",
    )
    text: str | None = _listed(
        None,
        Stage.DATA,
        "What is said, if `corpus` is a single recording. No transcript file is then read.",
    )
    tiers: Annotated[tuple[str, ...], Listed] = _listed(
        (),
        Stage.DATA,
        "The tiers of a TextGrid or `.eaf` that hold speakers' words. In a name, `*` matches any "
        "text.",
    )
    speaker_labels: bool | Annotated[tuple[str, ...], Listed] | None = _listed(
        None,
        Stage.DATA,
        "The speakers' names that label turns in a transcript. With `true`, every `Name:` that "
        "starts a line is a label, and with `false` none is. By default, each file's text "
        "decides.",
    )
    transcript_suffix: str | None = _listed(
        None,
        Stage.DATA,
        "Which transcript to use where a recording has several, given as the end of its name, "
        "such as `srt` or `en.vtt`.",
    )
    channel: _Channel | dict[str, _Channel] | None = _listed(
        None,
        Stage.DATA,
        "The audio channel to use: `left`, `right` or a number from 1, or a mapping with one of "
        "those for each speaker. By default, the channels are averaged.",
    )
    columns: dict[_ColumnName, str] = _listed(
        {},
        Stage.DATA,
        "Which columns of your table are `audio`, `text` and so on, given by their headers, or by "
        "their numbers in a list without a header.",
    )
    obsdir: UserPath | None = _listed(
        None,
        Stage.DATA,
        "The folder where the paths in a table, a NeMo manifest or a `.cor` file start.",
    )
    suffix: str = _listed("wav", Stage.DATA, "The suffix of a `.cor` file's recordings.")
    encoding: str | None = setting(
        None,
        Stage.DATA,
        "The encoding of text files that are not in Unicode, such as `cp1252` or `cp1251`.",
    )
    features: UserPath | None = _listed(
        None, Stage.DATA, "Ready-made features in a pfile, ark or scp, to use in place of audio."
    )
    utterances: UserPath | None = _listed(
        None,
        Stage.DATA,
        "A file that names the utterances of `features`. Each line has an id and perhaps a "
        "speaker, in the order of the pfile.",
    )
    transcripts: UserPath | None = _listed(
        None,
        Stage.DATA,
        "A file with the transcripts of `features`. Each line has an id and its words, as in "
        "Kaldi's `text`.",
    )
    utt2spk: UserPath | None = _listed(
        None,
        Stage.DATA,
        "A file with an id and its speaker on each line, which overrides the corpus's speakers.",
    )
    ivectors: UserPath | None = setting(
        None,
        Stage.DATA,
        "An ark or scp with an i-vector for each utterance or speaker, which networks then take.",
        counts_by="content",
    )
    online_ivectors: UserPath | None = setting(
        None,
        Stage.DATA,
        "An ark or scp with a matrix of online i-vectors for each utterance.",
        counts_by="content",
    )
    online_ivector_period: int | None = setting(
        None, Stage.DATA, "The number of frames that each row of `online_ivectors` covers.", ge=1
    )
    allow_commands: bool = setting(
        False, Stage.CHECKS, "Whether to run the shell commands in `.scp` files and manifests."
    )

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        return None if name is None else standard_encoding_name(name)

    def reader_options(self, *, with_text: bool, passing: Path | None = None) -> CorpusOptions:
        channel = self.channel
        if isinstance(channel, dict):  # the user counts from 1
            channel = {name: number - 1 for name, number in channel.items()}
        elif channel is not None:
            channel -= 1
        return CorpusOptions(
            transcripts=with_text,
            passing=passing,
            allow_commands=self.allow_commands,
            text=self.text,
            tiers=self.tiers,
            speaker_labels=self.speaker_labels,
            transcript_suffix=self.transcript_suffix,
            language=getattr(self, "language", None),  # a run's settings have one
            channel=channel,
            columns=self.columns,
            obsdir=self.obsdir,
            suffix=self.suffix,
            other_inputs=[path for _, path in self.input_files()],
        )

    def mistakes(self, given: set[str]) -> Iterator[str]:
        for key, path in self.input_files():
            if not path.exists():
                yield f"{key}: {path} does not exist"
            elif key.endswith("corpus") and not is_corpus(path):
                yield f"{key}: {path} must be {CORPUS_KINDS}"
            elif not key.endswith(_MAY_BE_FOLDERS) and not path.is_file():
                yield f"{key}: {path} must be a file"
        if not given & {"corpus", "features"}:
            yield "corpus: give a folder of recordings and transcripts, or give features"
        is_one_recording = self.corpus is not None and is_recording(self.corpus)
        if self.text is not None and (not is_one_recording or "features" in given):
            yield "text: this is for a corpus that is one recording; others have their own text"
        yield from self.ivector_mistakes()
        if "features" not in given:
            for key in sorted(given & {"transcripts", "utterances"}):
                yield f"{key}: this is for ready-made features; a corpus has its own"
        elif {"corpus", "transcripts"} <= given:
            yield "transcripts: the corpus gives the transcripts; give only one of the two"
        yield from super().mistakes(given)

    def ivector_mistakes(self) -> Iterator[str]:
        if self.ivectors and self.online_ivectors:
            yield "online_ivectors: give either these or ivectors"
        if bool(self.online_ivectors) != bool(self.online_ivector_period):
            yield "online_ivectors: these and online_ivector_period go together"
