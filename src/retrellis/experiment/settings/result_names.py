"""The names in an experiment's results folder."""

from retrellis.experiment.settings.naming import LABELS, MODEL, SUMMARY
from retrellis.formats.labels import FORMATS, OUTPUT_FORMATS, Trait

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
UNKNOWN_WORDS = "unknown_words.txt"
MORE_UNKNOWN_WORDS = "more_unknown_words.txt"  # in its place, once that is an input
RECOGNISED = "recognised.txt"
UNITS = "units.cd"
CONFIG = "config.yaml"
REPORT = "report.html"
AGREEMENT = "agreement.tsv"
LEDGER = ".published"
EXPORTED = (MODEL, LABELS, SUMMARY, PHONESET, UTTERANCES, TABLE, VERDICTS, REJECTED)


def labels_name(format: str) -> str:
    """Of the final labels in a format: a file, or a folder with a file for each utterance."""
    entry = FORMATS[format]
    is_folder = Trait.ONE_PER_FILE in entry.traits
    return f"labels_{format}" if is_folder else f"labels{entry.suffixes[0]}"


FINAL_NAMES = sorted(
    {*EXPORTED, FINDINGS, TEXTGRIDS, FEATURES, POSTERIORS, *map(labels_name, OUTPUT_FORMATS)}
    | {UNKNOWN_WORDS, RECOGNISED, UNITS, CONFIG, REPORT, AGREEMENT}
    | {"words.ctm", "phones.ctm", "alignments.json", "lhotse", "durations.tsv"}
)
