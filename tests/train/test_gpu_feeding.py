"""What an update asks of a GPU, counted on meta tensors."""

import numpy as np
import pytest
import torch

from benchmarks.operations import count_update
from ddrs.config.experiment import preset_settings
from ddrs.config.models import Student, Teacher
from ddrs.config.overrides import overlay
from ddrs.loss import projection
from ddrs.model import ctc
from ddrs.model.layers import KeyValueCache
from ddrs.train import batches
from ddrs.train.batches import Batches
from ddrs.train.throughput import random_corpus
from tests.train.runs import FASTER

VOCABULARY = 1001


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return random_corpus(tmp_path_factory.mktemp("corpus"), 200, VOCABULARY, 3, 28)


def role(name, local_mixing=0, **training):
    shape = {"encoder_layers": 1, "decoder_layers": 1, "local_mixing": local_mixing}
    small = {"model": shape, "training": training}
    settings = overlay(preset_settings("tiny"), {name: small})[name]
    return {"teacher": Teacher, "student": Student}[name].model_validate(settings)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["teacher", "student"])
def test_an_update_waits_once_whatever_its_passes_and_chunks(corpus, monkeypatch, name):
    whole = count_update(role(name), corpus, VOCABULARY, 8192, 1 << 30)
    monkeypatch.setattr(projection, "MIN_CHUNK_FRAMES", 1)
    split = count_update(role(name), corpus, VOCABULARY, 250, 200 * VOCABULARY)
    assert whole.waits == split.waits == ["copy to cpu"]
    assert split.operations["_softmax"] + split.operations["softmax"] > 1
    assert split.operations.total() > 1.5 * whole.operations.total()


@pytest.mark.parametrize("name", ["teacher", "student"])
def test_the_faster_training_adds_no_wait_and_scores_fewer_subwords(corpus, name):
    faster = role(name, local_mixing=5, tokens_per_update=100, **FASTER)
    counted = count_update(faster, corpus, VOCABULARY, 8192, 1 << 30)
    assert counted.waits == ["copy to cpu"]
    assert not any(1024 in sizes for sizes in counted.products)


def test_a_planted_wait_is_counted(corpus, monkeypatch):
    counts = ctc.selection_counts
    monkeypatch.setattr(ctc, "selection_counts", lambda x: x.cpu().numel() and counts(x))
    assert len(count_update(role("student"), corpus, VOCABULARY, 8192, 1 << 30).waits) == 2


@pytest.mark.parametrize("name", ["teacher", "student"])
def test_products_with_an_odd_vocabulary_are_aligned(corpus, name):
    products = count_update(role(name), corpus, VOCABULARY, 8192, 1 << 30).products
    assert not any(VOCABULARY in sizes for sizes in products)
    # The logits, and the gradients of the states and of the weights.
    assert {sizes.index(1024) for sizes in products if 1024 in sizes} == {0, 1, 2}


def test_joined_buckets_hold_the_same_sentences_in_fewer_passes(corpus, monkeypatch):
    monkeypatch.setattr(batches, "BUCKET_TOKENS", 200)
    made = Batches(corpus, 3200, seed=1)
    buckets = sorted(made.buckets(1), key=made.width)
    passes = made.joined(buckets, 1500)
    assert np.concatenate(passes).tolist() == np.concatenate(buckets).tolist()
    assert len(passes) <= len(buckets) / 2
    assert all(len(one) * made.width(one) <= 1500 for one in passes)


def test_attention_off_the_cpu_leaves_cudnn_out():
    torch.backends.cuda.enable_cudnn_sdp(True)
    states = torch.empty(1, 2, 3, 4, device="meta")
    KeyValueCache(states, states).attend(states)
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_no_joined_pass_is_larger_than_those_that_are_rehearsed(corpus, monkeypatch):
    monkeypatch.setattr(batches, "BUCKET_TOKENS", 200)
    made, device = Batches(corpus, 3200, seed=1), torch.device("cpu")

    def largest(passes):
        parts = [x for one in passes for x in made.micro_batches(one, 1500, device)]
        sizes = [[len(x) * (x.shape[-1] + 2) for x in (p.source, p.references)] for p in parts]
        return np.max(sizes, 0)

    updates = (sorted(made.buckets(number), key=made.width) for number in range(1, 30))
    real = [one for buckets in updates for one in made.joined(buckets, 1500)]
    assert (largest(real) < largest(made.fullest_joined(1500)) + corpus.max_length).all()
    assert (largest(real) > largest(made.hardest(1500))).all()
