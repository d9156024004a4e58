import pytest
import sacrebleu

from ddrs import UserError
from ddrs.metrics.diversity import pairwise_bleu, reference_bleu
from ddrs.metrics.scores import bleu, chrf, tokenised_bleu

OUTPUT = ["Der Hund läuft über die Wiese.", "Wir gehen morgen nach Hause.", "Es regnet heute."]
FIRST = ["Der Hund rennt über die Wiese.", "Morgen gehen wir nach Hause.", "Heute regnet es."]
SECOND = ["Ein Hund läuft über die Wiese.", "Wir gehen morgen heim.", "Es regnet heute sehr."]


def test_three_sentences_with_two_references_each():
    found = bleu(OUTPUT, [FIRST, SECOND])
    assert found.value == sacrebleu.corpus_bleu(OUTPUT, [FIRST, SECOND]).score
    assert found.signature.startswith("nrefs:2|case:mixed|eff:no|tok:13a")
    assert (
        chrf(OUTPUT, [FIRST, SECOND]).value == sacrebleu.corpus_chrf(OUTPUT, [FIRST, SECOND]).score
    )


def test_unequal_lengths_are_an_error():
    with pytest.raises(UserError, match="3 translations but 2 references"):
        bleu(OUTPUT, [FIRST, SECOND[:2]])


def test_hyphenated_words_give_two_kinds_of_bleu_each_labelled():
    output, reference = ["Er trägt ein rotes T-Hemd."], [["Er trägt ein rotes T-Shirt."]]
    split = tokenised_bleu(output, reference, "de", split_compounds=True)
    whole = tokenised_bleu(output, reference, "de", split_compounds=False)
    assert split.value == pytest.approx(100 * (7 / 8 * 5 / 7 * 4 / 6 * 3 / 5) ** 0.25)
    assert whole.value == pytest.approx(100 * (5 / 6 * 3 / 5 * 2 / 4 * 1 / 3) ** 0.25)
    assert "compounds:split" in split.signature
    assert "compounds:whole" in whole.signature


def test_equations_5_and_6():
    def one(output, reference):
        return tokenised_bleu(output, [reference], "de", split_compounds=False).value

    rfb = reference_bleu([OUTPUT, FIRST], SECOND, "de").value
    assert rfb == pytest.approx((one(OUTPUT, SECOND) + one(FIRST, SECOND)) / 2)
    pwb = pairwise_bleu([OUTPUT, SECOND, OUTPUT], "de").value
    assert pwb == pytest.approx((2 * 100 + 2 * one(OUTPUT, SECOND) + 2 * one(SECOND, OUTPUT)) / 6)
