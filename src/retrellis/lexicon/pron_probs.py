"""Pronunciation and silence probabilities, as they were learnt from a corpus."""

from typing import Self

from pydantic import BaseModel

from retrellis.lexicon.lexicon import Entries


class PronunciationProbs(BaseModel):
    """Learnt probabilities by lookup key. Other words keep the lexicon's and `pause_weight`."""

    pronunciations: dict[str, list[tuple[tuple[str, ...], float]]] = {}  # the commonest has 1
    pauses: dict[str, float] = {}  # the odds of a pause after the word
    pause: float | None = None  # the odds of a pause after any other word
    variation: dict[str, float] = {}  # the rate of each process in `align/connected_speech.py`

    def over(self, older: "PronunciationProbs") -> "PronunciationProbs":
        """Fill in from `older` the words that these probabilities lack."""
        return PronunciationProbs(
            pronunciations=older.pronunciations | self.pronunciations,
            pauses=older.pauses | self.pauses,
            pause=self.pause or older.pause,
            variation=older.variation | self.variation,
        )

    def after_change(self, old: Entries, new: Entries) -> Self:
        """Forget what was learnt of each word whose pronunciations differ in the new entries."""

        def listed(entries: Entries, key: str) -> set[tuple[str, ...]]:
            return {tuple(phones) for phones, _ in entries.get(key, ())}

        kept = {
            key: variants
            for key, variants in self.pronunciations.items()
            if listed(old, key) == listed(new, key)
        }
        return self.model_copy(update={"pronunciations": kept})
