import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ddrs.corpus.store import Corpus
from ddrs.train import batches
from ddrs.train.batches import Batches


@pytest.fixture
def corpus(lab):
    teacher = lab.plan(data={"train": {"synthetic": 200}}).models["teacher-1"].model
    return Corpus(lab.run(lab.step(teacher).read().corpus))


def sentences(batches, updates):
    return [i for update in updates for bucket in batches.buckets(update) for i in bucket]


@pytest.mark.parametrize("bucket_tokens", [4096, 70])
def test_an_epoch_has_every_sentence_once_in_updates_of_the_size_asked(
    corpus, monkeypatch, bucket_tokens
):
    monkeypatch.setattr(batches, "BUCKET_TOKENS", bucket_tokens)
    size = int(corpus.source.lengths.sum()) // 10
    made = Batches(corpus, size, seed=1)
    first, second = sentences(made, range(1, 11)), sentences(made, range(11, 21))
    assert sorted(first) == sorted(second) == list(range(200))
    assert first != second
    assert first != sentences(Batches(corpus, size, seed=2), range(1, 11))
    for update in range(1, 11):
        tokens = made.source_tokens(np.concatenate(made.buckets(update)))
        assert tokens == pytest.approx(size, rel=0.2)


@pytest.mark.parametrize(("tokens", "size"), [(1, 1), (4000, 200)])
def test_an_update_has_at_least_a_sentence_and_at_most_the_corpus(corpus, tokens, size):
    assert len(sentences(Batches(corpus, tokens, seed=1), [7])) == size


def test_micro_batches_keep_to_their_size_and_hold_the_right_sentences(corpus):
    made = Batches(corpus, 500, seed=1)
    (bucket,) = made.buckets(1)
    found = []
    for batch in made.micro_batches(bucket, 60, torch.device("cpu")):
        assert max(batch.source.numel(), batch.references.numel()) <= 60
        for source, (target,) in zip(batch.source, batch.references, strict=True):
            found.append((source[source > 0].tolist(), target[target > 0].tolist()))
    assert found == [(corpus.source[i], corpus.references[0][i]) for i in bucket]


@pytest.mark.parametrize("ranks", [1, 2, 3, 8, 50])
@pytest.mark.parametrize("sizes", [[1], [40], [9, 12], [5] * 8])
def test_the_ranks_share_out_every_sentence_once_and_evenly(sizes, ranks):
    buckets = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    shares = [batches.share(buckets, rank, ranks) for rank in range(ranks)]
    assert [i for share in shares for part in share for i in part] == list(range(sum(sizes)))
    assert max(sum(map(len, share)) for share in shares) <= max(sizes) * len(sizes) / ranks + 1


@pytest.mark.parametrize("tokens", [30, 60, 8192])
def test_no_micro_batch_of_an_epoch_is_fuller_or_longer_than_the_hardest(corpus, tokens):
    def extremes(buckets):
        parts = [x for one in buckets for x in made.micro_batches(one, tokens, torch.device("cpu"))]
        shapes = [(len(x.source), max(x.source.shape[1], x.references.shape[2])) for x in parts]
        return max(rows * width for rows, width in shapes), max(width for _, width in shapes)

    made = Batches(corpus, int(corpus.source.lengths.sum()) // 10, seed=1)
    epoch = [bucket for update in range(1, 11) for bucket in made.buckets(update)]
    assert extremes(made.hardest(tokens)) == extremes(epoch)


@pytest.mark.parametrize("longest", [250, 300])
def test_the_order_is_that_of_one_sort_and_takes_little_memory(longest):
    count = 50_000
    source, *references = np.random.default_rng(0).integers(1, longest, (3, count))
    sides = [SimpleNamespace(lengths=lengths) for lengths in (source, *references)]
    tracemalloc.start()
    made = Batches(SimpleNamespace(source=sides[0], references=sides[1:]), 4096, seed=1)
    made.hardest(8192)
    order, _ = made._epoch(1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 17 * count
    zigzag = np.maximum(*references) * np.where(source % 2, 1, -1)
    lots = np.random.default_rng([1, 1]).random(count)
    assert np.array_equal(order, np.lexsort((lots, zigzag, source)))
