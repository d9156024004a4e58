"""The text layer around stand-ins for a model, which write what a test tells them to."""

import cProfile
import math
import re
from collections import Counter
from functools import cache
from unittest import mock
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ddrs import UserError
from ddrs.corpus import grammar
from ddrs.spans import are_intact, find_spans
from ddrs.text.bpe import BytePairs
from ddrs.text.layer import TextLayer, TextOptions
from ddrs.text.pieces import SentencePieces
from ddrs.text.placeholders import SYMBOLS
from ddrs.text.repair import Repairer
from ddrs.text.spacing import tidy
from ddrs.text.subwords import Markup, WithMarkup, encode_pair, load_subwords
from tests.test_spans import SPANS

TEXT = [line for pair in grammar.generate("train", 300) for line in pair] + ["(%) ;'\"/"] * 20
KINDS = ["placeholders", "pieces", "moses"]


@cache
def subwords(kind, target="de"):
    if kind == "moses":
        words = Counter(re.findall(r"\w+|\S", " ".join([*TEXT, "abcdefghijklmnopqrstuvwxyz"])))
        return BytePairs.learn(words, 400, ("en", target), "moses-bpe")
    if kind == "pieces":
        return SentencePieces.learn(TEXT, 700, ("en", target))
    return WithMarkup(SentencePieces.learn(TEXT, 700, ("en", target), SYMBOLS), Markup(True))


@cache
def layer(kind="placeholders", target="de", **options):
    return TextLayer(subwords(kind, target), 60, 20, TextOptions(**options))


def run(line, model=lambda x: x, on=None, html=False):
    """The translation, and what the model was given."""
    on = on or layer()
    encoded = on.encode([line], html=html)
    given = {i: on.subwords.decode(ids) for i, ids in enumerate(encoded.sources) if ids}
    outputs = {i: model(text) for i, text in given.items()}
    (scored,) = on.decode_with_scores(encoded, outputs, dict.fromkeys(given, -0.5), {})
    assert on.decode(encoded, outputs) == [scored.text]
    return scored, list(given.values())


@pytest.mark.parametrize(
    ("line", "seen"),
    [
        ("\t We  work\xa0to\xadday. \r\n", ["We work today."]),
        ("We work. He sees it!", ["We work.", "He sees it!"]),
        ("THE CHILD NEEDS THE TABLE. I WORK.", ["The child needs the table.", "I work."]),
        ("Give <b>%s</b> to {name}.", ["Give <1>{1}</1> to {2}."]),
        ('<p id="a"><i>We work. He sees.</i></p><br/>', ["We work.", "He sees."]),
        ("<h>We work.</h> He <b>sees</b>.", ["We work.", "He <1>sees</1>."]),
        ("<k>books; new</k> <k>tables</k>", ["books; new", "tables"]),
        ("- We work<br>He sees", ["We work", "He sees"]),
        ("It&#39;s a M&auml;nner book.", ["It's a Männer book."]),
        ("Needs:<li>a book</li>", ["Needs:", "a book"]),
        ("He sees Şule and <2>.", ["He sees {1} and {2}."]),
        ("He said \u201cgo\u201d.", ['He said "go".']),
    ],
)
def test_the_model_sees_plain_sentences(line, seen):
    assert run(line)[1] == seen


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "line", ["", " ", "1999", " * * ", "\u200b", "www.example.org", "<b>%s</b>"]
)
def test_a_line_without_words_is_copied(kind, line):
    found, seen = run(line, on=layer(kind))
    assert (found.text, found.confidence, found.missing, seen) == (line, 1, [], [])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("line", ["Καλημέρα σας.", "今天下雨。", "नमस्ते दुनिया"])
def test_a_line_in_another_script_is_copied_and_flagged(kind, line):
    found, seen = run(line, on=layer(kind))
    assert (found.text, found.confidence, found.missing, seen) == (line, 0, [line], [])


@pytest.mark.parametrize(
    ("line", "output", "expected", "repaired"),
    [
        ("  We work.\t\n", "Wir arbeiten.", "  Wir arbeiten.\t", []),
        ("WE WORK {x}.", "Wir grüßen {1}.", "WIR GRÜSSEN {x}.", []),
        ("{a} sees {b}", "{2} sieht {1}", "{b} sieht {a}", []),
        ("%s has %d books", "{2} Bücher hat {1}", "%s Bücher hat %d", ["%s", "%d"]),
        ("We see {a} today.", "Wir sehen heute.", "Wir sehen {a} heute.", ["{a}"]),
        ("We see {a}.", "Wir {1} sehen {1} {2}.", "Wir {a} sehen.", ["{a}", "{2}"]),
        ("We <b>see</b> it.", "Wir sehen es.", "Wir <b>sehen</b> es.", ["<b>", "</b>"]),
        ("We <b>see</b> it.", "Wir </1>sehen<1> es.", "Wir <b>sehen</b> es.", ["<b>", "</b>"]),
        ("<b>a</b> <i>b</i>!", "<2>x</2> <1>y</1>!", "<i>x</i> <b>y</b>!", []),
        ("We work.", "Wir %s <b>arbeiten.", "Wir arbeiten.", ["%s", "<b>"]),
        ("Page %1 here", "Seite {1}2 hier", "Seite %1 2 hier", []),
        ("It is 12.5 or 1,000.", "Es ist 12,5 oder 1.000.", "Es ist 12,5 oder 1.000.", []),
        ("It is 283.82 now.", "Es ist 28,8.", "Es ist 283,82.", ["283.82"]),
        ("Number 48807 wins.", "Nummer 4807 siegt.", "Nummer 48807 siegt.", ["48807"]),
        ("We work.", "Wir  arbeiten.", "Wir arbeiten.", []),
        ("We see %s.", "Wir  sehen  {1}.", "Wir sehen %s.", []),
        ("It is \xa335 for us.", "Wir zahlen nun 35.", "Wir zahlen nun \xa335.", ["\xa3"]),
        ("Ana Şule sees it.", "Es sieht die Ana.", "Es sieht die Ana Şule.", ["Şule"]),
        ("x <a><b>y</b></a> z", "<1>u <2>v</2></1> w", "u <a><b>v</b></a> w", ["<a>"]),
        ("- We work.", "Wir\ufffd arbeiten.", "- Wir arbeiten.", ["\ufffd"]),
        ("At 7 pm.", "Um 19 Uhr.", "Um 19 Uhr.", []),
    ],
)
def test_the_output_is_restored_and_repaired(line, output, expected, repaired):
    found = run(line, lambda _: output)[0]
    assert (found.text, found.repaired, found.missing) == (expected, repaired, [])
    assert found.confidence == pytest.approx(math.exp(-0.5))


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("The first item of 25.", "Das 1. Element von 25."),
        ("On May 3, 2020.", "Am 3.5.2020."),
        ("On 5/3/2020 at 10:30.", "Am 03.05.2020 um 10.30."),
        ("We meet at 2:00 p.m.", "Wir treffen uns um 14 Uhr."),
        ("It opens at 8.45 p.m.", "Es öffnet um 20.45 Uhr."),
        ("It fell by 12%.", "%12 düştü."),
        ("Şule has \xa335.", "35 \xa3 hat Şule."),
        ("A 7% tax.", "Eine 7%ige Steuer."),
        ("It holds 11.5 tons.", "Es fasst 11,5 Tonnen."),
        ("See 10-20 or 1,2.", "Siehe 10\u201320 oder 1, 2."),
    ],
)
def test_a_sound_translation_is_left_alone(line, output):
    found = run(line, lambda _: output)[0]
    assert (found.text, found.repaired, found.missing) == (output, [], [])


@pytest.mark.parametrize(
    ("line", "output", "missing"),
    [
        ("Number 48807 wins.", "Nummer siegt.", ["48807"]),
        ("Number 48807 wins.", "Nummer 44 40 siegt.", ["48807"]),
        ("It is 60 feet long.", "Es ist 18 Meter lang.", ["60"]),
        ("It is 100 miles away.", "Es ist 160 Kilometer weit.", ["100"]),
        ("We see 22,900 books.", "Wir sehen 22,9 Tausend Bücher.", ["22,900"]),
        ("He is 40.", "Er ist vierzig.", ["40"]),
        ("In the 19th century.", "Au XIXe siècle.", ["19"]),
        ("We see 50,000 books.", "我们看到5万本书。", ["50,000"]),
        ("From -1 to 15.", "Von 1 bis -15.", ["-1", "15"]),
        ("We see 25.", "Wir sehen 25 mal 40.", ["40"]),
        ("See 2019 and 2017.", "Siehe 2018.", ["2019", "2017"]),
    ],
)
def test_a_number_that_is_no_evident_copy_is_only_reported(line, output, missing):
    found = run(line, lambda _: output)[0]
    assert (found.text, found.repaired, found.missing) == (output, [], missing)
    assert found.confidence > 0


def test_a_percent_sign_is_escaped_only_in_a_format_string():
    assert run("{a} has 9 percent.", lambda _: "{1} hat 9 %.")[0].text == "{a} hat 9 %."
    assert run("%s has 9 percent.", lambda _: "{1} hat 9 %.")[0].text == "%s hat 9 %%."


@pytest.mark.parametrize("first", ['<a href="%s">it</a>', "https://example.org/%s"])
def test_a_variable_inside_a_span_keeps_its_turn(first):
    output = "In {1} Zeilen <1>es</1>" if "<" in first else "In {2} Zeilen {1}"
    found = run(f"Open {first} in %d rows", lambda _: output)[0]
    assert re.findall("%[sd]", found.text) == ["%s", "%d"]
    assert found.repaired


def test_what_is_missing_is_named():
    small = run("Set it to 1.", lambda _: "Stellen Sie es ein.", layer("pieces"))[0]
    assert (small.text, small.missing) == ("Stellen Sie es ein.", ["1"])
    silent = run("We work. He sees.", lambda x: "Gut." * x.startswith("We"))[0]
    assert (silent.text, silent.missing, silent.confidence) == ("Gut. He sees.", ["He sees."], 0)


def test_a_model_without_placeholders_sees_no_spans():
    found, seen = run(
        "We <b>see</b> {name}, today.", lambda _: "Wir sehen, heute.", layer("pieces")
    )
    assert (seen, found.text) == (["We see, today."], "Wir <b>sehen</b> {name}, heute.")


def test_own_patterns_and_accelerators():
    own = layer(protect=(r"Star\w+",), accelerators="~_")
    found, seen = run("Open Starbase _table", lambda _: "{1} Tisch öffnen", own)
    assert (seen, found.text) == (["Open {1} table"], "Starbase _Tisch öffnen")
    assert run("We see Starbase.", on=own)[1] == ["We see {1}."]


def test_whole_lines_are_split_only_if_they_are_unusually_long():
    whole = layer(split_sentences=False)
    assert run("We work. We work.", on=whole)[1] == ["We work. We work."]
    assert run("We work. " * 12, on=whole)[1] == ["We work."] * 12


@pytest.mark.parametrize(("language", "space"), [("de", " "), ("zh-TW", ""), ("th", " ")])
def test_sentences_are_joined_as_the_target_language_joins_them(language, space):
    assert run("We go. We see.", on=layer("moses", language))[0].text == f"We go.{space}We see."


def test_what_is_no_text_is_refused():
    for wrong in (None, b"We work.", 3):
        with pytest.raises(TypeError, match=f"must be a str, not {type(wrong).__name__}"):
            layer().encode(["We work.", wrong])
    with pytest.raises(UserError, match=r"lone surrogate U\+DCFC"):
        layer().encode(["f\udcfcr"])


WORDS = ["We", "work", "the book", "IT", "12", "3.5", "é", "ß", "я", ".", ". ", "!", ",", " ", " "]
DEBRIS = [*"<>%{}$&@/\"'()1s\0\t\u200b\u200d\u0301", "<i>", "</i>", "</b>", "<p>", "</p>"]
LINES = st.lists(st.sampled_from(WORDS * 3 + SPANS + DEBRIS), max_size=14).map("".join)
OUTPUTS = st.lists(st.sampled_from(WORDS * 3 + SYMBOLS * 2 + SPANS + DEBRIS), max_size=14)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=120)
@given(line=LINES | st.text(), output=OUTPUTS.map("".join))
def test_for_any_line_and_output_each_span_comes_out_once(kind, line, output):
    found = run(line, lambda _: output, layer(kind))[0]
    assert are_intact(find_spans(line), find_spans(found.text))


@pytest.mark.parametrize("kind", KINDS)
@given(spans=st.lists(st.sampled_from(SPANS), max_size=4), output=OUTPUTS.map("".join))
def test_for_any_output_the_spans_are_put_into_it(kind, spans, output):
    """Giving up and copying the source would keep the spans too."""
    line = " ".join(["We see", *spans, "now"])
    text = run(line, lambda _: f"Wort {output}", layer(kind))[0].text
    assert "Wort" in text
    assert "now" not in text
    assert are_intact(find_spans(line), find_spans(text))


def element(children):
    return st.tuples(st.sampled_from("abp"), st.lists(children, max_size=3)).map(
        lambda x: f"<{x[0]}>{''.join(x[1])}</{x[0]}>"
    )


LEAVES = st.sampled_from(["We work", " it. ", " ", "<br/>", " %s ", " %d ", " {x} ", " 15 "])
TREES = st.lists(st.recursive(LEAVES, element, max_leaves=14), max_size=5).map("".join)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=80)
@given(line=TREES, output=OUTPUTS.map("".join))
@example(line="We work", output="%1$dhttps://example.org/a")
def test_for_any_output_the_tree_and_the_order_of_printf_variables_stay(kind, line, output):
    def tree(node):
        return node.tag, sorted(map(tree, node))

    def parsed(text):
        return tree(ElementTree.fromstring("<r>" + text + "</r>"))

    line += "<br/>"
    found = run(line, lambda _: output + " Wort", layer(kind))[0]
    assert not any(x.strip() == line.strip() for x in found.missing)  # it has not given up
    assert parsed(found.text) == parsed(line)
    assert re.findall("%[sd]", found.text) == re.findall("%[sd]", line)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=80)
@given(line=TREES | LINES, extra=st.sampled_from(["", "a ", "  ", "7", "%", "www.a", "\0"]))
def test_the_short_cut_for_sound_output_gives_what_a_repair_gives(kind, line, extra):
    def model(text):
        return text[:5] + extra + text[5:]

    quick = run(line, model, layer(kind))
    with mock.patch.object(Repairer, "_is_sound", return_value=False):
        assert run(line, model, layer(kind)) == quick


SPACES = st.text(" \t\xa0\u2009\u3000\u2028", min_size=1, max_size=3)
INVISIBLES = st.text("\xad\u200b\ufeff\u200e\u2060", max_size=2)


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_spacing_changes_nothing(kind, data):
    tokens = st.sampled_from(["We", "work.", "see", "BOOKS", "<b>", "</b>", "%s", "12", "it,"])
    words = ["Now", *data.draw(st.lists(tokens, max_size=8))]
    indent, spaced = data.draw(st.text(" \t", max_size=3)), []
    for word in words:
        cut = data.draw(st.integers(0, len(word))) if word[0].isalpha() else 0
        spaced += [word[:cut], data.draw(INVISIBLES), word[cut:], data.draw(SPACES)]
    plain, seen = run(" ".join(words), str.swapcase, layer(kind))
    found, also_seen = run(indent + "".join(spaced[:-1]) + "\n", str.swapcase, layer(kind))
    assert (found.text, also_seen) == (indent + plain.text, seen)


def test_the_joiners_of_a_script_stay():
    assert tidy("\u0645\u06cc\u200c\u062e a\u200cb") == "\u0645\u06cc\u200c\u062e ab"


@pytest.mark.parametrize("kind", KINDS)
@given(line=st.text("aIwä ,'\"()-.:!", max_size=12), output=OUTPUTS.map("".join))
def test_the_path_for_plain_sentences_equals_the_full_one(kind, line, output):
    full = TextLayer(subwords(kind), 60, 20, TextOptions())
    full._alphabet.plain_sentence = re.compile("(?!)")
    output = output.replace("\0", "")  # which no subwords write
    assert run(line, lambda _: output, layer(kind)) == run(line, lambda _: output, full)


@given(st.lists(st.integers(0, 600), max_size=8))
def test_pieces_are_joined_as_sentencepiece_joins_them(ids):
    pieces = subwords("placeholders").plain
    ids = [i for i in ids if i < len(pieces.symbols)]
    expected = pieces._processor.decode([i for i in ids if i > 3])
    assert pieces.decode(ids) == re.sub("[\0\r\n]", " ", expected)


@pytest.mark.parametrize("unit", ["<a ", "<b>", "%", "%s ", "{", '<a "', "a.", "www.", "1,", "A. "])
def test_a_long_line_of_debris_is_translated(unit):
    line = "We " + unit * 500
    found = run(line, on=layer("pieces"))[0]
    assert are_intact(find_spans(line), find_spans(found.text))


@pytest.mark.parametrize("unit", ["12 a ", "1234 a ", "%s a ", "<b>a</b> ", "*a* ", "я Ana 12 "])
def test_the_steps_for_a_long_line_grow_as_its_length(unit):
    def calls(count):
        with cProfile.Profile() as profile:
            run("We " + unit * count, lambda x: x.replace("2", "3").replace("{1}", ""))
        return sum(x.callcount for x in profile.getstats())

    run(unit)
    assert calls(800) < 4.5 * calls(200)


def test_a_reference_is_numbered_as_its_source_is(tmp_path):
    subwords("placeholders").save(tmp_path)
    loaded = load_subwords(tmp_path)
    source = '<p><a name="one">Give</a> {x} <b>1250</b> %s</p>'
    target = '<p>%s <b>1250</b> <u>an</u> {x} <a name="eins">geben</a></p>'
    ids = encode_pair(loaded, source, target)
    assert [loaded.decode(x) for x in ids] == [
        "<1>Give</1> {1} <2>1250</2> {2}",
        "{2} <2>1250</2> an {1} <1>geben</1>",
    ]
    assert "<2> 1 2 5 0 </2>" in " ".join(loaded.symbols[i] for i in ids[0])


@pytest.mark.parametrize(
    "line",
    [
        "  - We <b>see</b>  the\xa0bo\xadok at /usr/bin.",
        "<p>It&#39;s *the* ~book of %s</p>",
        "## Use `make` or --all",
    ],
)
def test_a_model_is_served_what_it_was_trained_on(line):
    markup = Markup(True, accelerators="~")
    on = TextLayer(WithMarkup(subwords("placeholders").plain, markup), 60, 20, TextOptions())
    assert run(line, on=on)[1] == [markup.mask(line)[0]] == [markup.read(line)]


def test_only_a_corpus_that_was_made_so_masks_code(tmp_path):
    WithMarkup(subwords("placeholders").plain, Markup(True, masks_code=False)).save(tmp_path)
    assert '"format": 2' in (tmp_path / "subwords.json").read_text()
    assert load_subwords(tmp_path).markup.mask("Use --all in %s") == ["Use --all in {1}"]
    assert Markup(True).mask("Use my_file", "Nimm meine_Datei") == ["Use {1}", "Nimm {1}"]


@pytest.mark.parametrize(
    ("line", "read"),
    [
        ("We can't see it.", "We cannot see it."),
        ("It isn\u2019t here, and won't be.", "It is not here, and will not be."),
        ("Don't see <b>it</b> or `don't`.", "Do not see <1>it</1> or {1}."),
        ("The man's town'tis here.", "The man's town'tis here."),
    ],
)
def test_a_model_that_has_seldom_read_a_contracted_negation_gets_it_spelled_out(line, read):
    assert run(line, on=layer(spells_out_negations=True))[1] == [read]
    assert "not" not in run(line)[1][0]
