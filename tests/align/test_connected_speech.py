import numpy as np
import pytest
from support import CORPUS, IDS

import retrellis
from retrellis.acoustic_model.base_file import SHIPPED_BASE_MODEL
from retrellis.acoustic_model.model_file import read_model_config
from retrellis.align.connected_speech import ConnectedSpeech
from retrellis.align.graph_compiler import GraphCompiler
from retrellis.hmm.phone_graph import NO_WORD, START, Variant, transcript_graph
from retrellis.hmm.state_alignment import StateAlignment
from retrellis.lexicon.lexicon import Lexicon
from retrellis.training.process_rates import ProcessCounts, estimate_rates

PHONES = ("sil", *"aəɪbdtksnmlh")


def config_of(phones):
    fields = read_model_config(SHIPPED_BASE_MODEL).model_dump()
    return type(read_model_config(SHIPPED_BASE_MODEL))(
        **fields | {"phoneset": phones, "silence": 0}
    )


def paths_of(graph, phones):
    """Spell every path, with `|` between words and `_` for a pause, and give its best weight."""
    found = {}

    def walk(node, text, weight):
        if node in graph.finals:
            found[text.strip("_|")] = max(found.get(text.strip("_|"), -np.inf), weight)
        for arc in np.flatnonzero(graph.sources == node):
            target = graph.targets[arc]
            assert target > node
            bar = "|" if node != START and graph.words[node] != graph.words[target] else ""
            name = phones[graph.phones[target]].replace("sil", "_")
            walk(target, text + bar + name, weight + graph.log_weights[arc])

    walk(START, "", 0.0)
    return found


def spoken(text, phones=PHONES, rates=None, fixed="", untrained=()):
    words = [[Variant([phones.index(phone) for phone in word])] for word in text.split()]
    speech = ConnectedSpeech(
        config_of(phones), rates or {}, list(map(phones.index, fixed)), untrained
    )
    return paths_of(speech.apply(transcript_graph(words, 0, 1.0)), phones)


@pytest.mark.parametrize(
    ("text", "forms"),
    [
        ("ast ma", "ast|ma as|ma ast|_|ma"),  # no stop is dropped before a pause
        ("and a", "and|a an|a and|_|a"),
        ("anda", "anda"),
        ("an t a", "an|t|a an|_|t|a an|t|_|a an|_|t|_|a"),  # a word keeps its only phone
        ("habən", "habən habɪn habn habm"),
        ("abəna", "abəna abɪna"),  # a nasal before a vowel is no syllable
        ("bəl", "bəl"),  # a word keeps its only vowel
        ("atəl", "atəl atl"),
        ("a ha", "a|ha a|a a|_|ha"),
        ("an ba", "an|ba am|ba an|_|ba"),
        ("anka", "anka"),  # these phones have no velar nasal
    ],
)
def test_a_phone_changes_only_where_a_process_applies(text, forms):
    assert set(spoken(text)) == set(forms.split())


def test_a_glottal_stop_is_added_only_if_the_language_has_one():
    assert set(spoken("la a", (*PHONES, "ʔ"))) == {"la|a", "la|ʔa", "la|_|a"}
    assert set(spoken("la a")) == {"la|a", "la|_|a"}


@pytest.mark.parametrize(
    ("word", "others", "swapped"),
    [
        ("t ə˩ k", "ə˥ ɪ˥ ɪ˩", ["tɪ˩k"]),
        ("t ə˩ k", "ə˥ ɪ˥", []),
        ("t ˈə k", "ə ɪ ˈɪ", ["tˈɪk"]),
        ("T AH0 K", "AH1 IH0 IH1", ["TIH0K"]),
        ("T AH0 K", "AH1 IH1 IH2", []),
    ],
)
def test_a_swapped_phone_keeps_its_stress_or_tone(word, others, swapped):
    phones = ("sil", *word.split(), *others.split())
    graph = transcript_graph([[Variant([1, 2, 3])]], 0, 1.0)
    forms = paths_of(ConnectedSpeech(config_of(phones), {}).apply(graph), phones)
    assert set(forms) == {word.replace(" ", ""), *swapped}


def test_a_common_process_costs_less_and_the_lexicons_form_nothing():
    rare, common = (spoken("ast ma", rates={"unreleased stop": rate}) for rate in (0.1, 0.5))
    assert common["as|ma"] - rare["as|ma"] == pytest.approx(np.log(9))
    assert common["as|ma"] < common["ast|ma"] == rare["ast|ma"] == 0


def test_a_phone_that_was_never_trained_is_not_brought_in():
    assert set(spoken("la a", (*PHONES, "ʔ"), untrained=[len(PHONES)])) == {"la|a", "la|_|a"}


def test_a_fixed_phone_stays():
    assert set(spoken("ast ma", fixed="t")) == {"ast|ma", "ast|_|ma"}


def test_rates_are_counted_where_a_process_had_its_chance():
    lexicon = Lexicon({word: [(tuple(word), 1.0)] for word in ("ast", "ma")})
    counts = ProcessCounts(GraphCompiler(config_of(PHONES), lexicon))
    for said in ("as ma", "as ma", "ast ma", "ast _ ma", "as _ ma"):
        parts = said.split()
        positions = [0, 1] if len(parts) == 2 else [0, NO_WORD, 1]
        phones = [PHONES.index(phone.replace("_", "sil")) for phone in "".join(parts)]
        words = np.repeat(positions, list(map(len, parts)))
        size = len(phones)
        alignment = StateAlignment(np.array(phones), words, np.arange(size + 1), np.ones(size))
        counts.add(alignment, ["ast", "ma"])
    assert (counts.chances, counts.taken) == ({"unreleased stop": 3}, {"unreleased stop": 2})
    rates = estimate_rates(counts.chances, counts.taken, {"unreleased stop": 0.2, "dropped h": 0.3})
    assert 0.2 < rates["unreleased stop"] < 2 / 3
    assert rates["dropped h"] == 0.3


def test_a_stop_that_was_not_said_is_dropped_unless_the_lexicons_phones_are_asked_for(tmp_path):
    """Each word that ends in a nasal gets a stop in the lexicon that the voice never says."""
    model, counts = retrellis.load("base", language="en"), {"spoken": 0, "lexicon": 0}
    paths = [CORPUS / f"{id}.flac" for id in IDS[:12]]
    said = [word for path in paths for word in model.align(path, phones="lexicon").words]
    planted = {w.label.lower(): [*w.canonical, "G"] for w in said if w.canonical[-1] == "N"}
    lexicon = tmp_path / "lexicon.txt"
    lexicon.write_text("".join(f"{word} {' '.join(phones)}\n" for word, phones in planted.items()))
    for phones in counts:
        for path in paths:
            alignment = model.align(path, phones=phones, extra_lexicon=lexicon)
            last = {phone.word: phone.label for phone in alignment.phones}
            words = enumerate(alignment.words)
            counts[phones] += sum(last[at] == "G" for at, w in words if w.label.lower() in planted)
    assert counts["lexicon"] == sum(word.label.lower() in planted for word in said) >= 5
    assert counts["spoken"] < 0.7 * counts["lexicon"]  # none may go before a pause
