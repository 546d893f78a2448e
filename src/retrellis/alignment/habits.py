"""How a corpus's speakers say each word, and where they pause, counted from its alignments."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from pydantic import BaseModel

from retrellis.alignment.record import Alignment
from retrellis.alignment.spec import Spec
from retrellis.corpus.lexicon import MAX_VARIANTS, Entries, Lexicon
from retrellis.corpus.text import lookup_key

_PAUSE_PRIOR = 5.0  # occurrences of a word, at the share of pauses after all words


class Habits(BaseModel):
    """By lookup key. A word that is not here is as the lexicon and `pause_weight` have it."""

    pronunciations: dict[str, list[tuple[tuple[str, ...], float]]] = {}  # the commonest has 1
    pauses: dict[str, float] = {}  # the odds of one after the word
    pause: float | None = None  # the same for other words

    def over(self, older: "Habits") -> "Habits":
        return Habits(
            pronunciations=older.pronunciations | self.pronunciations,
            pauses=older.pauses | self.pauses,
            pause=self.pause or older.pause,
        )

    def after_change(self, old: Entries, new: Entries) -> "Habits":
        """A word that the `new` entries give other pronunciations loses those that were learnt."""

        def sounds(entries: Entries, key: str) -> set[tuple[str, ...]]:
            return {tuple(phones) for phones, _ in entries.get(key, ())}

        learnt = self.pronunciations.items()
        kept = {key: own for key, own in learnt if sounds(old, key) == sounds(new, key)}
        return self.model_copy(update={"pronunciations": kept})


class HabitCounts:
    def __init__(self, spec: Spec, lexicon: Lexicon) -> None:
        self._spec, self._lexicon = spec, lexicon
        self._said: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
        self._pinned: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        self._spellings: dict[str, str] = {}
        self._followed, self._paused = Counter[str](), Counter[str]()

    def add(self, alignment: Alignment, words: Sequence[str]) -> None:
        spec, spans = self._spec, alignment.word_spans()
        for (position, first, stop), following in zip(spans, [*spans[1:], None], strict=False):
            key, phones = lookup_key(words[position]), alignment.phones[first:stop].tolist()
            if following is not None:
                self._followed[key] += 1
                self._paused[key] += following[1] > stop
            if spec.garbage not in phones and max(phones) < len(spec.phoneset):
                self._spellings[key] = words[position]
                self._said[key][said := tuple(spec.phoneset[phone] for phone in phones)] += 1
                if len(alignment.pinned) and alignment.pinned[first:stop].all():
                    self._pinned[key].add(said)

    def habits(self, *, probabilities: bool) -> Habits:
        """Without `probabilities`, only the pronunciations that a person gave are learnt."""
        habits = Habits()
        for key in sorted(self._said if probabilities else self._pinned):
            listed = self._lexicon.pronounce(self._spellings[key])
            weights = {tuple(phones): weight for phones, weight in listed}
            weights = dict.fromkeys(sorted(self._pinned[key]), 1.0) | weights
            if probabilities:
                weights = {
                    phones: weight + self._said[key][phones] for phones, weight in weights.items()
                }
            ranked = sorted(weights.items(), key=lambda one: (-one[1], one[0]))[:MAX_VARIANTS]
            if len(ranked) > 1 or self._pinned[key]:
                habits.pronunciations[key] = sorted(
                    (phones, weight / ranked[0][1]) for phones, weight in ranked
                )
        if probabilities:
            usual = self._spec.pause_weight / (1 + self._spec.pause_weight)
            share = (self._paused.total() + 2 * usual) / (self._followed.total() + 2)
            habits.pause = share / (1 - share)
            for key, count in sorted(self._followed.items()):
                paused = self._paused[key] + _PAUSE_PRIOR * share
                habits.pauses[key] = paused / (count + _PAUSE_PRIOR - paused)
        return habits
