"""A user's variant rules: their notation, the graphs that they give, and reading a token back."""

import numpy as np
import pytest

from retrellis.acoustic_model.config import ModelConfig
from retrellis.align.graph_compiler import GraphCompiler
from retrellis.features.cmvn import CmvnStats
from retrellis.hmm.phone_graph import START
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.lexicon.lexicon import Lexicon, entries_from
from retrellis.lexicon.pron_probs import PronunciationProbs
from retrellis.lexicon.rule_notation import parse_rules
from retrellis.lexicon.rule_symbols import RuleSymbols
from retrellis.lexicon.variant_rules import VariantRules
from retrellis.lexicon.variation import VariationFinder
from retrellis.timebase import Clock
from retrellis.training.pron_probs import PronunciationCounts

WORDS = """
    best B EH1 S T, stop S T AA1 P, pin P IH1 N, ten T EH1 N, tense T EH1 N S, city S IH1 T IY0,
    attend AH0 T EH1 N D, egg EH1 G, just JH AH1 S T, just JH AH1 S, act AE1 K T, move M UW1 V,
    a AH0, fizz F IH1 Z
"""
ROWS = [(word, phones, 1) for word, *phones in map(str.split, WORDS.split(","))]
LEXICON = Lexicon(entries_from(ROWS))
PHONES = ("sil", *sorted(LEXICON.phones()), "DX", "Q", "spn")
CONFIG = ModelConfig(
    phoneset=PHONES,
    silence=0,
    states_per_phone=1,
    skip_weight=None,
    pause_weight=1,
    clock=Clock(16_000, 160),
    frontend=None,
    cmvn=CmvnStats(1, [0], [1]),
    cmvn_per_speaker=False,
    directions=[],
)


def parse(text, phones=None):
    lines = [(f"line {number}", line) for number, line in enumerate(text.split("\n"), 1)]
    return parse_rules(lines, RuleSymbols(phones or LEXICON.phones(), None))


def rules_of(text, phones=None):
    rules, findings = parse(text, phones)
    assert [found for found in findings if found.severity == "error"] == []
    return VariantRules(rules=rules, silence="sil")


def graph_of(rules, text, **options):
    compiler = GraphCompiler(CONFIG, LEXICON, variant_rules=rules_of(rules), **options)
    return compiler.compile(text.split())


def said(rules, text, **options):
    """Give the weight of each path that has no silence at its ends."""
    graph, waiting, found = graph_of(rules, text, **options), [(START, (), 0.0)], {}
    while waiting:
        node, phones, weight = waiting.pop()
        if node in graph.finals and "sil" not in (phones[0], phones[-1]):
            found[" ".join(phones)] = round(float(np.exp(weight)), 3)
        for arc in np.flatnonzero(graph.sources == node):
            target = graph.targets[arc]
            longer = (*phones, PHONES[graph.phones[target]])
            waiting.append((target, longer, weight + graph.log_weights[arc]))
    return found


@pytest.mark.parametrize(
    ("rules", "word", "variants"),
    [
        ("t -> 0 / s _ #", "best", ["B EH1 S"]),
        ("T→∅/S_#", "best", ["B EH1 S"]),
        ("t -> 0 / s _ #", "stop", []),
        ("0 -> t / n _ s", "tense", ["T EH1 N T S"]),
        ("0 -> Q / # _ V", "egg", ["Q EH1 G"]),
        ("0 -> AH / S _ T", "stop", ["S AH0 T AA1 P"]),
        ("T -> DX / V _ V0", "city", ["S IH1 DX IY0"]),
        ("T -> DX / V _ V0", "attend", []),
        ("EH -> IH / _ nasal", "ten", ["T IH1 N"]),
        ("AH0 -> 0", "attend", ["T EH1 N D"]),
        ("AH0 -> 0", "just", ["JH AH1 S"]),
        ("AH0 -> 0", "a", []),
        ("{P T K} -> {B D G} / _ #", "stop", ["S T AA1 B"]),
        ("T -> {Q 0} / _ #", "act", ["AE1 K Q", "AE1 K"]),
        ("# voicing\nlax = {[V], Z}\ntense = {F S}\nlax -> tense / _ #", "move", ["M UW1 F"]),
        ("N D -> N", "attend", ["AH0 T EH1 N"]),
        ("stop -> 0 / C _ {C #}", "act", ["AE1 K"]),
        ("T -> 0 / V (C) _", "city", ["S IH1 IY0"]),
    ],
)
def test_a_rule_adds_its_variants_at_equal_odds(rules, word, variants):
    listed = [" ".join(phones) for phones, _ in LEXICON.pronounce(word)]
    assert said(rules, word) == dict.fromkeys([*listed, *variants], 1)


def test_a_context_reaches_into_the_next_word_but_not_over_a_pause():
    whole = {"B EH1 S T P IH1 N", "B EH1 S T sil P IH1 N"}
    assert said("T -> 0 / _ # C", "best pin") == dict.fromkeys([*whole, "B EH1 S P IH1 N"], 1)
    assert said("T -> 0 / _ C", "best pin").keys() == whole
    assert said("T -> 0 / _ # V", "best pin").keys() == whole
    assert said("T -> 0 / _ # pause", "best pin").keys() == {*whole, "B EH1 S sil P IH1 N"}
    assert said("P -> 0 / S T # _", "best pin").keys() == {*whole, "B EH1 S T IH1 N"}
    assert said("N -> M / _ (#) P (1)", "ten pin").keys() == {
        "T EH1 M P IH1 N",
        "T EH1 N sil P IH1 N",
    }


def test_words_that_no_rule_touches_are_not_copied():
    text = "pin egg city ten"
    assert len(graph_of("T -> 0 / S _ # C", text).phones) <= len(graph_of("", text).phones) + 3


def test_probabilities_at_one_place_share_a_whole():
    found = said("glottal: T -> Q / _ # (60%)\nT -> 0 / _ # (0.1)", "act")
    assert found == {"AE1 K Q": 1, "AE1 K T": 0.5, "AE1 K": 0.167}


def test_the_lexicons_probabilities_do_not_bias_a_rules_contest():
    full, short = ("JH", "AH1", "S", "T"), ("JH", "AH1", "S")
    learnt = PronunciationProbs(pronunciations={"just": [(short, 1), (full, 0.1)]})
    assert said("T -> 0 / S _ #", "just", pron_probs=learnt) == {"JH AH1 S T": 1, "JH AH1 S": 1}
    assert said("T -> 0 / S _ # (1)", "just", pron_probs=learnt) == {"JH AH1 S": 1}
    assert said("T -> 0 / S _ # (.2)", "just") == {"JH AH1 S T": 1, "JH AH1 S": 0.25}


def test_long_and_stressed_phones_of_other_alphabets():
    sampa = rules_of("a: n -> a~\nlax: {e [{]} -> @", ["a:", "a~", "n", "e", "{", "@", "S"])
    assert [rule.name for rule in sampa.rules] == ["a: n -> a~", "lax"]
    assert sampa.rules[1].changes == ((("e",), ("@",)), (("{",), ("@",)))
    ipa = rules_of("e -> i\nt -> ʔ", ["ˈe", "e", "i", "t", "ʃ"])
    assert ipa.new_phones() == {"i", "ˈi", "ʔ"}


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("TT -> 0", "no phone or class 'TT'; did you mean T?"),
        ("T -> 0 / nasals _", "did you mean nasal?"),
        ("ɛ -> 0", "did you mean EH?"),
        ("V -> F", "write [V] for the phone"),
        ("T => 0", "no arrow"),
        ("T 0", "no arrow"),
        ("T -> / S _", "write 0"),
        ("T -> 0 / S", "needs one _"),
        ("T -> 0 / {S _", "bracket"),
        ("T -> 0 / ( _", "bracket"),
        ("T -> 0 / S _ / #", "too many"),
        ("0 -> T", "needs a context"),
        ("T # -> 0", "belong in the context"),
        ("T -> nasal", "name the new phones"),
        ("{P T K} -> {B D}", "as long"),
        ("T -> 0 / _ # C # C", "only into the next word"),
        ("T -> 0 / _ pause", "`_ # pause`"),
        ("T -> 0 (2)", "probability"),
    ],
)
def test_a_mistake_names_its_line(line, problem):
    _, [found] = parse(f"T -> 0\n\n{line}")
    assert (found.severity, found.subject) == ("error", "line 3") and problem in found.problem


def test_a_phone_that_no_word_has_is_only_noted():
    rules, [found] = parse("ZH -> Z")
    assert len(rules) == 1 and found.severity == "note" and "ZH" in found.problem


def variations(rules, word, phones, *neighbours, phoneset=PHONES):
    found = VariationFinder(LEXICON, phoneset, rules_of(rules)).find(
        (word,), tuple(phones.split()), *neighbours
    )
    return [
        (" ".join(one.canonical), " ".join(one.spoken), one.variant, one.rules)
        for one in found.variations
    ]


def test_a_token_names_the_rule_that_it_took_or_could_have_taken():
    rules = "del: T -> 0 / C _ #\nglottal: T -> Q / _ # C\nadd: 0 -> T / N _ S"
    assert variations(rules, "act", "AE1 K", (), ()) == [("T", "", "del", "del")]
    assert variations(rules, "act", "AE1 K T", (), ("P",)) == [("T", "T", "kept", "del; glottal")]
    assert variations(rules, "act", "AE1 K Q", (), ()) == [("T", "Q", "swapped", "del")]
    assert variations(rules, "tense", "T EH1 N S") == [("", "", "kept", "add")]
    assert variations(rules, "tense", "T EH1 N T S") == [("", "T", "add", "add")]
    # The lexicon lists this form too, but leaving it uncounted would lower the rate.
    assert variations(rules, "just", "JH AH1 S", (), ()) == [("T", "", "del", "del")]


def test_the_aligners_own_changes_pair_the_phones_that_are_alike():
    assert variations("", "just", "JH AH1 S") == []
    assert variations("", "act", "AE1 G") == [("K", "G", "swapped", ""), ("T", "", "dropped", "")]
    assert variations("", "act", "AE1 D") == [("K", "", "dropped", ""), ("T", "D", "swapped", "")]
    assert variations("", "egg", "Q EH1 G") == [("", "Q", "added", "")]


def test_a_varied_word_gets_back_the_phones_that_the_model_lacks():
    phoneset = tuple("IY1" if phone == "IY0" else phone for phone in PHONES)
    found = VariationFinder(LEXICON, phoneset).find(("city",), ("S", "T", "IY1"))
    assert found.spoken == ("S", "T", "IY0") and found.num_edits == 1


def learnt(word, tokens, *, is_pinned, rules="", varies=False):
    counts = PronunciationCounts(CONFIG, LEXICON, rules_of(rules), varies=varies)
    for token in tokens:
        phones = np.array([PHONES.index(phone) for phone in token.split()])
        size = len(phones)
        pinned = (
            {"times": np.arange(size + 1.0), "pinned": np.ones(size, bool)} if is_pinned else {}
        )
        alignment = StateAlignment(phones, 0 * phones, np.arange(size + 1), np.ones(size), **pinned)
        counts.add(alignment, [word])
    found = counts.estimate(probabilities=not is_pinned).pronunciations.get(word, [])
    return {" ".join(phones): weight for phones, weight in found}


def test_a_varied_token_counts_for_the_nearest_pronunciation():
    found = learnt("just", ["JH IH1 S T"] * 3, is_pinned=False)
    assert found == {"JH AH1 S T": 1, "JH AH1 S": 0.25}


def test_a_correction_teaches_only_what_the_aligner_could_not_have_left_in_it():
    assert "B EH1 S" in learnt("best", ["B EH1 S"], is_pinned=True)
    assert learnt("best", ["B EH1 S"], is_pinned=True, rules="T -> 0 / _ # C") == {}
    assert learnt("best", ["B EH1 S"], is_pinned=True, varies=True) == {}
    assert "G UW1 D" in learnt("best", ["G UW1 D"], is_pinned=True, varies=True)
