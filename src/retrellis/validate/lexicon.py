"""Gathering a lexicon from all its sources, and checking the transcripts' words against it."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from operator import itemgetter
from pathlib import Path

from retrellis.acoustic_model.model import AcousticModel
from retrellis.align.graph_compiler import speech_phones
from retrellis.dataset.settings import DataSettings
from retrellis.errors import counted
from retrellis.findings import CheckError, Finding, Severity, count_errors, error, note
from retrellis.formats.spraak.header import is_spraak
from retrellis.formats.spraak.unwind import Unwind
from retrellis.interop.spraak import read_spraak_lexicon
from retrellis.language.codes import normalise_language
from retrellis.language.language import load_language
from retrellis.lexicon.lexicon import GARBAGE, Lexicon
from retrellis.lexicon.pronouncing import is_note
from retrellis.lexicon.readers import read_lexicon, read_spelling
from retrellis.lexicon.text_normalisation import is_noise, lookup_key, occurs_in

# Of the running words; with more, the lexicon is for another corpus.
_MOST_GARBAGE, _MOST_GUESSED = 0.5, 0.9
_FEWEST_GUESSED = 10  # words; so few may all be new to the right lexicon


def gather_lexicon(
    settings: DataSettings, saved: AcousticModel | None, transcripts: Sequence[str] | None
) -> tuple[Lexicon, list[Finding]]:
    """Take a saved model's words, then the lexicon's over them, then the extra lexicon's.

    A faulty line is only noted if its word is in none of the `transcripts`, where these are known.
    """
    lexicon, findings = Lexicon({}), list[Finding]()
    by_letters = settings.lexicon is None and settings.language is None
    if saved is not None and saved.lexicon is not None:
        lexicon = saved.lexicon
        by_letters = lexicon.uses_letters
    elif saved is not None and not (settings.lexicon or settings.spelling or settings.language):
        problem = "it has no lexicon; give one, or a language"
        findings.append(error("lexicon", settings.model or "model", problem))
    if (
        settings.language
        and (language := normalise_language(settings.language)) != lexicon.language
    ):
        lexicon = replace(lexicon, language=language, from_language={})
    if settings.spelling is not None:
        table, faults = read_spelling(settings.spelling)
        lexicon = replace(lexicon, spelling=table)
        findings += faults
    folded_text = cache(lambda: lookup_key(" ".join(transcripts or ())))

    def is_needed(word: str) -> bool:
        return transcripts is None or occurs_in(word, folded_text())

    for path in filter(None, (settings.lexicon, settings.extra_lexicon)):
        if is_spraak(path):
            phoneset = saved.config.phoneset if saved else settings.phoneset
            added, faults = read_spraak_lexicon(path, phoneset, settings.unwind_options or Unwind())
        else:
            added, faults = read_lexicon(path, is_needed)
        lexicon = lexicon.amended(added)
        findings += faults
    if lexicon.by_letters != by_letters:  # otherwise it keeps the G2P model that it has trained
        lexicon = replace(lexicon, by_letters=by_letters)
    return lexicon, findings


def pronounce_words(
    words: Collection[str],
    in_training: Collection[str],
    lexicon: Lexicon,
    settings: DataSettings,
    saved: AcousticModel | None,
) -> Lexicon:
    """Pronounce the words that a lexicon lacks: by its language, and then by G2P if allowed.

    Words that only the test set has are kept with the guesses, which no model stores.
    """
    has_own_words = saved is not None and saved.lexicon is not None and saved.lexicon.phones()
    phoneset = speech_phones(saved.config) if saved and has_own_words else ()
    lexicon = lexicon.with_language(in_training, phoneset)
    everything = lexicon.with_language(words, phoneset).from_language
    if test_words := sorted(everything.keys() - lexicon.from_language.keys()):
        guesses = {lookup_key(word): everything[word] for word in test_words}
        lexicon = replace(lexicon, guessed=lexicon.guessed | guesses)
    return lexicon.with_g2p(words) if settings.guess_pronunciations else lexicon


def count_phones(word_counts: Mapping[str, int], lexicon: Lexicon) -> Counter[str]:
    """Count how often these words need each phone. A word's variants share its count."""
    phones = Counter[str]()
    for word, count in word_counts.items():
        variants = lexicon.pronounce(word) or [([GARBAGE], 1.0)]
        for variant, _ in variants:
            for phone in variant:
                phones[phone] += math.ceil(count / len(variants))
    return phones


def count_oovs(word_counts: Mapping[str, int], lexicon: Lexicon) -> Counter[str]:
    """Count, by lookup key, the words that are out of the lexicon's vocabulary."""
    oovs = Counter[str]()
    for word, count in word_counts.items():
        if not lexicon.is_known(word):
            oovs[lookup_key(word)] += count
    return oovs


def report_oovs(oovs: Mapping[str, int], lexicon: Lexicon) -> Iterator[Finding]:
    for word in sorted(oovs, key=lambda word: (-oovs[word], word)):
        lack, fate = _describe_lack(word, lexicon), "aligned as garbage"
        if is_note(word, lexicon):
            if is_noise(word):
                lack = "is taken for a note"
            fate += " where it is heard, and otherwise left out"
        elif guesses := lexicon.pronounce(word):
            fate = f"guessed as {' '.join(max(guesses, key=itemgetter(1))[0])}"
        yield note("unknown word", word, f"{lack}, so it is {fate} ({counted(oovs[word], 'time')})")


def _describe_lack(word: str, lexicon: Lexicon) -> str:
    if lexicon.language and not is_noise(word):
        foreign = load_language(lexicon.language).describe_foreign_script(word)
        return foreign or f"cannot be read out in {lexicon.language}"
    return "is not in the lexicon" if lexicon.entries else "is not spelt in letters"


def check_oov_rate(
    word_counts: Counter[str], lexicon: Lexicon, settings: DataSettings
) -> Iterator[Finding]:
    """Find a lexicon that is for another corpus."""
    spoken = {word: count for word, count in word_counts.items() if not is_noise(word)}
    total, subject = word_counts.total(), settings.lexicon or "lexicon"
    garbage = sum(count for word, count in spoken.items() if not lexicon.pronounce(word))
    unlisted = sum(count for word, count in spoken.items() if not lexicon.is_known(word))
    advice = "give a lexicon for this corpus, with the word first on each line"
    if garbage > _MOST_GARBAGE * total:
        problem = f"{garbage} of the transcripts' {total} words have no pronunciation"
        if lexicon.language:
            example = next(word for word in spoken if not lexicon.pronounce(word))
            problem += f": {example!r} {_describe_lack(example, lexicon)}"
            subject, advice = "language", "give the transcripts' language, or a lexicon"
        yield error("lexicon", subject, f"{problem}; {advice}")
    elif unlisted > max(_MOST_GUESSED * total, _FEWEST_GUESSED):
        # Guesses suffice to align a list of names or nonwords, but not to train on.
        kind = error if settings.trains else note
        problem = f"{unlisted} of the transcripts' {total} words are not in the lexicon"
        yield kind("lexicon", subject, f"{problem}; {advice}")


def with_more_words(model: AcousticModel, path: Path) -> AcousticModel:
    """Add a lexicon's words to a model's own, or replace them. Raises CheckError."""
    lexicon, findings = gather_lexicon(DataSettings(lexicon=path), model, None)
    if count_errors(findings):
        raise CheckError([finding for finding in findings if finding.severity is Severity.ERROR])
    old = model.lexicon.entries if model.lexicon else {}
    return replace(
        model, lexicon=lexicon, pron_probs=model.pron_probs.after_change(old, lexicon.entries)
    )
