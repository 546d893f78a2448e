"""A sentence's text as it was typed, with a person's words in place of those that they changed."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from retrellis.corpus.sentences import Sentence
from retrellis.corrections.constraints import Correction
from retrellis.lexicon.text_normalisation import is_noise, lookup_key


def replacements(correction: Correction, transcript: Sequence[str]) -> list[list[str]]:
    """List the words that now stand for each of the transcript's. Notes and left-out words stay."""
    present = set(correction.origins)
    words: list[list[str]] = [
        [word] if at not in present and (is_noise(word) or at in correction.left_out_words) else []
        for at, word in enumerate(transcript)
    ]
    if words:
        for word, place in zip(correction.words, correction.anchors(), strict=True):
            words[place].append(word)
    return words


def corrected_text(
    text: str, sentence: Sentence, transcript: Sequence[str], replaced: Sequence[Sequence[str]]
) -> str:
    """Put the `replacements` into a sentence, and keep its punctuation and its markup."""
    result, done = "", sentence.offsets[0]
    placed = zip(sentence.word_offsets, range(sentence.first_word, sentence.stop_word), strict=True)
    for (first, stop), group in groupby(placed, itemgetter(0)):  # a number may be several words
        places = [at for _, at in group]
        new = [word for at in places for word in replaced[at]]
        if list(map(lookup_key, new)) == [lookup_key(transcript[at]) for at in places]:
            continue
        result += text[done:first]
        done = stop
        if new:
            result += " ".join(new)
        elif result.endswith(" "):  # a deleted word takes one space with it
            result = result[:-1]
        elif text[stop : stop + 1] == " ":
            done += 1
    return result + text[done : sentence.offsets[1]]
