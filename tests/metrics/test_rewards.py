import nltk
import pytest
import torch
from hypothesis import given, strategies
from nltk.corpus.reader import WordNetCorpusReader
from nltk.translate.gleu_score import sentence_gleu
from nltk.translate.meteor_score import single_meteor_score
from sacrebleu.metrics import BLEU, CHRF

from ddrs.metrics import needs, rewards, text_rewards

CPU = torch.device("cpu")


@pytest.mark.parametrize("chunk", [1, rewards.CHUNK_COMPARISONS])
@pytest.mark.parametrize("width", [0, 2, 12])
def test_sentence_bleu_equals_sacrebleus(monkeypatch, width, chunk):
    monkeypatch.setattr(rewards, "CHUNK_COMPARISONS", chunk)
    samples, lengths = torch.randint(2, (8, 5, width)), torch.randint(width + 1, (8, 5))
    references, reference_lengths = torch.randint(2, (8, 3, 9)), torch.randint(10, (8, 3))
    found = rewards.sentence_bleu(samples, lengths, references, reference_lengths)

    metric = BLEU(tokenize="none", smooth_method="none", effective_order=True)
    for b, n, k in torch.ones_like(found).nonzero().tolist():
        sample = " ".join(map(str, samples[b, n, : lengths[b, n]].tolist()))
        reference = " ".join(map(str, references[b, k, : reference_lengths[b, k]].tolist()))
        expected = metric.sentence_score(sample, [reference]).score / 100
        assert found[b, n, k].item() == pytest.approx(expected, abs=1e-6)
    assert found.any() == (width > 0)


@pytest.mark.parametrize("width", [0, 2, 12])
def test_sentence_gleu_equals_nltks(width):
    samples, lengths = torch.randint(2, (8, 5, width)), torch.randint(width + 1, (8, 5))
    references, reference_lengths = torch.randint(2, (8, 3, 9)), torch.randint(10, (8, 3))
    found = rewards.sentence_gleu(samples, lengths, references, reference_lengths)
    for b, n, k in torch.ones_like(found).nonzero().tolist():
        sample = samples[b, n, : lengths[b, n]].tolist()
        reference = references[b, k, : reference_lengths[b, k]].tolist()
        assert found[b, n, k].item() == pytest.approx(sentence_gleu([reference], sample))


@given(strategies.text("aab ü", max_size=30), strategies.text("aab ü", max_size=30))
def test_chrf_equals_sacrebleus(sample, reference):
    expected = CHRF().sentence_score(sample, [reference]).score / 100
    assert text_rewards.chrf([(sample, reference)], CPU) == [expected]


def test_each_distinct_pair_of_texts_is_scored_once_and_no_absent_reference_is():
    asked = []

    def scorer(pairs, device):
        asked.extend(pairs)
        return [-float(sample + reference) for sample, reference in pairs]

    def reward(reference_lengths):
        samples, lengths = torch.tensor([[[1, 2], [1, 7], [1, 8]]]), torch.tensor([[2, 1, 1]])
        references = torch.tensor([[[3], [4], [3], [5]]])
        return text_rewards.on_text(
            scorer,
            lambda ids: "".join(map(str, ids)),
            samples,
            lengths,
            references,
            torch.tensor([reference_lengths]),
        )

    assert reward([1, -1, 1, 1]).tolist() == [[[-123, 0, -123, -125], *[[-13, 0, -13, -15]] * 2]]
    assert not reward([-1] * 4).any()
    assert asked == [("12", "3"), ("12", "5"), ("1", "3"), ("1", "5")]


@pytest.fixture(params=["tiny", "real"])
def wordnet(request, tmp_path, monkeypatch):
    """The tiny one has WordNet's files, and one set of synonyms."""
    if request.param == "real":
        if missing := needs.lacking("meteor", None):
            pytest.skip(missing)
        return nltk.corpus.wordnet
    folder = tmp_path / "corpora" / "wordnet"
    folder.mkdir(parents=True)
    files = dict.fromkeys(WordNetCorpusReader._FILES, "") | {
        "lexnames": "00 noun.artifact 1\n",
        "index.noun": "auto n 1 0 1 0 00000000\ncar n 1 0 1 0 00000000\n",
        "data.noun": "00000000 00 n 02 car 0 auto 0 000 | a vehicle\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    loader = nltk.corpus.util.LazyCorpusLoader("wordnet", WordNetCorpusReader, None)
    monkeypatch.setattr(nltk.corpus, "wordnet", loader)
    return loader


@pytest.mark.filterwarnings("ignore:The multilingual functions")
def test_meteor_equals_nltks_with_stems_and_synonyms(wordnet):
    samples = ["the auto stopped .", "the cow stops .", "stops the car", ""]
    pairs = [(sample.replace(" .", "."), "The car stops.") for sample in samples]
    found = text_rewards.meteor("en")(pairs, CPU)
    reference = ["The", "car", "stops", "."]
    assert found == [single_meteor_score(reference, x.split(), wordnet=wordnet) for x in samples]
    assert found[0] == 1 - 0.5 / 4**3 > found[1]
