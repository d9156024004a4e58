import pytest
import torch
from sacrebleu.metrics import BLEU

from ddrs.metrics import rewards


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
