"""Learning how often a corpus's speakers take each process of connected speech."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from retrellis.align.connected_speech import DROPS, SWAPS, USUAL_RATE, Process
from retrellis.align.graph_compiler import GraphCompiler
from retrellis.hmm.phone_graph import NO_WORD, sequence_graph
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.lexicon.variation import ADDED, DROPPED, SWAPPED, VariationFinder

_PRIOR_CHANCES = 20  # at the earlier rate, which smooth a corpus's own
_ENOUGH_PHONES = 100_000

_Token = tuple[int, int, str]  # a phone of the lexicon, its word's position, and what became of it


class ProcessCounts:
    """By a process's name, the places at which it could apply, and those at which it did."""

    def __init__(self, compiler: GraphCompiler) -> None:
        self.chances, self.taken = Counter[str](), Counter[str]()
        self._compiler, self._config, self._num_phones = compiler, compiler.config, 0
        self._finder = VariationFinder(
            compiler.lexicon, compiler.config.phoneset, compiler.variant_rules
        )

    def add(self, alignment: StateAlignment, words: Sequence[str]) -> None:
        if self._num_phones >= _ENOUGH_PHONES:
            return
        tokens = self._canonical_tokens(alignment, words)
        self._num_phones += len(tokens)
        self._count(tokens, DROPS)
        self._count([token for token in tokens if token[2] != DROPPED], SWAPS)

    def _canonical_tokens(self, alignment: StateAlignment, words: Sequence[str]) -> list[_Token]:
        """Spell an alignment in the lexicon's phones, with its pauses."""
        names, ids, garbage = self._config.phoneset, self._config.phone_ids, self._config.garbage
        pause = (self._config.silence or 0, NO_WORD, "")
        tokens, reached = [pause], 0
        for position, first, stop in alignment.word_spans():
            if first > reached > 0:
                tokens.append(pause)
            reached = stop
            phones = alignment.phones[first:stop].tolist()
            if garbage in phones or max(phones) >= len(names):  # a person may type any phone
                tokens.append((garbage, position, ""))
                continue
            found = self._finder.find((words[position],), tuple(names[phone] for phone in phones))
            fates = {change.canonical_index: change.variant for change in found.variations}
            for at, name in enumerate(found.canonical):
                tokens.append((ids.get(name, garbage), position, fates.get(at, "")))
        return [*tokens, pause]

    def _count(self, tokens: Sequence[_Token], processes: Sequence[Process]) -> None:
        phones, positions, fates = map(np.array, zip(*tokens, strict=True))
        graph, speech = sequence_graph(phones, positions), self._compiler.connected_speech
        for process, arcs_in, _ in speech.matches(graph, processes):
            fate = ADDED if process.adds else SWAPPED if process.new else DROPPED
            self.chances[process.name] += len(arcs_in)
            self.taken[process.name] += int(np.sum(fates[graph.targets[arcs_in]] == fate))


def estimate_rates(
    chances: Mapping[str, int], taken: Mapping[str, int], earlier: Mapping[str, float]
) -> dict[str, float]:
    """Give each process's rate, smoothed towards the `earlier` one."""
    rates = dict(earlier)
    for name, count in sorted(chances.items()):
        prior = _PRIOR_CHANCES * earlier.get(name, USUAL_RATE)
        rates[name] = round((taken.get(name, 0) + prior) / (count + _PRIOR_CHANCES), 4)
    return rates
