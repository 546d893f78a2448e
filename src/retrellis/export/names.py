"""The names in an experiment's results folder."""

from enum import StrEnum

from retrellis.formats.labels import FORMATS, OUTPUT_FORMATS, Trait
from retrellis.formats.scores import SCORE_FORMATS

MODEL = "model.safetensors"
LABELS = "labels.ilab"
ALIGNMENTS = "alignments.zip"
SUMMARY = "summary.json"
ITERATION_FILES = (MODEL, LABELS, ALIGNMENTS, SUMMARY)

PHONESET = "phoneset.phset"
UTTERANCES = "utterances.txt"
TABLE = "alignments.tsv"
REJECTED = "rejected.tsv"
FINDINGS = "findings.tsv"
TEXTGRIDS = "textgrids"
FEATURES = "features.pfile"
POSTERIORS = "posteriors"
PRIORS = "priors.txt"
COLUMNS = "columns.txt"
SET_FILES = (PRIORS, COLUMNS, UTTERANCES, REJECTED, SUMMARY)  # beside a set's scores
VERDICTS = "verdicts.tsv"
SENTENCES = "sentences.tsv"
UNKNOWN_WORDS = "unknown_words.txt"
MORE_UNKNOWN_WORDS = "more_unknown_words.txt"  # in its place, once that is an input
PRONUNCIATIONS = "pronunciations.txt"  # those that `language` gave
BASE_PHONES = "base_phones.tsv"  # how the base model takes each phone
RECOGNISED = "recognised.txt"
UNITS = "units.cd"
CONFIG = "config.yaml"
REPORT = "report.html"
AGREEMENT = "agreement.tsv"
FAILED = "FAILED.txt"
EXPORTED = (MODEL, LABELS, SUMMARY, PHONESET, UTTERANCES, TABLE, VERDICTS, SENTENCES, REJECTED)

PHONE_TABLE = "phones.tsv"
VARIANT_TABLE = "variants.tsv"
SUBTITLES = "subtitles"
CLIPS = "clips"
CLIP_AUDIO = f"{CLIPS}/wavs"
CLIP_TEXTS = f"{CLIPS}/metadata.csv"
CLIP_DURATIONS = f"{CLIPS}/durations.tsv"
CLIP_SOURCES = f"{CLIPS}/sources.tsv"
CLIPS_LEFT_OUT = f"{CLIPS}/left_out.tsv"

OUTPUT_NAMES: dict[str, tuple[str, ...]] = {  # without the files of each recording or clip
    "ctm": ("words.ctm", "phones.ctm"),
    "json": ("alignments.json",),
    "lhotse": ("lhotse/supervisions.jsonl", "lhotse/recordings.jsonl"),
    "durations": ("durations.tsv",),
    "phones": (PHONE_TABLE,),
    "variants": (VARIANT_TABLE,),
    "clips": (CLIP_TEXTS, CLIP_DURATIONS, CLIP_SOURCES, CLIPS_LEFT_OUT),
    "srt": (),
    "vtt": (),
}


class Writer(StrEnum):
    """Who writes a folder's files, as its ledger names them. Each removes its own stale ones."""

    TABLES = "run/tables"
    EXPORTS = "run/exports"
    REPORT = "run/report"
    CONFIG = "run/config"
    ITERATIONS = "run/iterations"
    ALIGN = "align"


def set_writer(name: str) -> str:
    return f"run/scores-{name}"


def set_files(name: str, format: str) -> list[str]:
    """Name a set's scores, and then the files beside them."""
    scores = f"scores{SCORE_FORMATS[format].suffixes[0]}"
    return [f"{POSTERIORS}/{name}/{file}" for file in (scores, *SET_FILES)]


def labels_name(format: str) -> str:
    """Name the final labels in a format: a file, or a folder with a file for each utterance."""
    entry = FORMATS[format]
    is_folder = Trait.ONE_PER_FILE in entry.traits
    return f"labels_{format}" if is_folder else f"labels{entry.suffixes[0]}"


def is_per_recording(name: str) -> bool:
    """Say whether a file's name is an id, so that a second version cannot lie beside it."""
    return name.startswith((f"{TEXTGRIDS}/", "labels_"))


FINAL_NAMES = sorted(
    {*EXPORTED, FINDINGS, TEXTGRIDS, FEATURES, POSTERIORS, *map(labels_name, OUTPUT_FORMATS)}
    | {UNKNOWN_WORDS, MORE_UNKNOWN_WORDS, RECOGNISED, UNITS, CONFIG, REPORT, AGREEMENT, FAILED}
    | {PRONUNCIATIONS, BASE_PHONES, SUBTITLES}
    | {name.partition("/")[0] for names in OUTPUT_NAMES.values() for name in names}
)
