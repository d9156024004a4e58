import pytest
import torch

from ddrs.corpus.symbols import END
from ddrs.decode.batching import in_sorted_batches
from ddrs.decode.beam import beam_search
from ddrs.decode.ctc import greedy_search
from ddrs.decode.torch_engine import TorchEngine
from ddrs.experiment.schema import Decoding
from tests import plain

SOURCES = [[4], [5, 6, 7, 8, 9, 4], [9, 9], [6, 5, 4], [8, 7, 8, 7]]


def plain_beam_search(model, source, beam, length_penalty):
    """One sentence and one hypothesis at a time, with no cache."""
    live, ended = [(0.0, [])], []
    while live and len(ended) < beam:
        candidates = []
        for score, ids in live:
            states = model(*plain.padded([source]), plain.padded([ids])[0][None])
            log_probs = (states[0, 0, -1] @ model.output_weight.T).log_softmax(0).tolist()
            words = range(4, len(log_probs)) if len(ids) < 2 * len(source) + 10 else []
            candidates += [(score + log_probs[w], [*ids, w]) for w in [*words, *[END] * bool(ids)]]
        candidates.sort(reverse=True)
        ended += [
            (s / len(y) ** length_penalty, y[:-1]) for s, y in candidates[:beam] if y[-1] == END
        ]
        live = [(score, ids) for score, ids in candidates if ids[-1] != END][:beam]
    return max(ended[:beam])[1]


@pytest.mark.parametrize(("beam", "length_penalty"), [(1, 0.6), (3, 0), (3, 2), (9, 0.6)])
@pytest.mark.parametrize("seed", [1, 2, 3])
@torch.no_grad()
def test_batched_cached_beam_search_equals_the_plain_one(seed, beam, length_penalty):
    torch.manual_seed(seed)
    model = plain.random_model("autoregressive", 10, shared_embeddings=False).double()
    found = beam_search(
        model, *plain.padded(SOURCES), Decoding(beam=beam, length_penalty=length_penalty)
    )
    assert found == [plain_beam_search(model, ids, beam, length_penalty) for ids in SOURCES]


@pytest.mark.parametrize(("end_logit", "lengths"), [(-99, [12, 22]), (99, [1, 1])])
@torch.no_grad()
def test_an_output_is_never_empty_and_ends_at_its_own_sources_limit(end_logit, lengths):
    model = plain.random_model("autoregressive")
    step = model.step
    model.step = lambda *args: step(*args).index_fill(1, torch.tensor(END), end_logit)
    found = beam_search(model, *plain.padded(SOURCES[:2]), Decoding(beam=2))
    assert [len(ids) for ids in found] == lengths


@torch.no_grad()
def test_greedy_ctc_collapses_each_frames_best_symbol():
    model = plain.random_model("ctc", 10, shared_embeddings=False)
    expected = []
    for ids in SOURCES:
        hidden, _ = model(*plain.padded([ids]))
        expected.append(
            list(plain.collapse((hidden[0] @ model.output_weight.T).argmax(1).tolist()))
        )
    assert greedy_search(model, *plain.padded(SOURCES)) == expected


@pytest.mark.parametrize("size", [1, 2, 100])
def test_batches_give_every_sentence_its_own_output(size):
    sources, batches = [[], *SOURCES[:2], [], [], *SOURCES[2:], []], []

    def reverse(batch):
        batches.append([len(ids) for ids in batch])
        return [ids[::-1] for ids in batch]

    assert in_sorted_batches(reverse, sources, size) == [ids[::-1] for ids in sources]
    assert [n for batch in batches for n in batch] == [6, 4, 3, 2, 1]
    assert max(map(len, batches)) == min(size, 5)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["autoregressive", "ctc"])
def test_a_gpu_decodes_as_the_cpu_does(kind):
    model, decoding = plain.random_model(kind, shared_embeddings=False), Decoding(beam=3)
    expected = TorchEngine(model, decoding).translate(SOURCES)
    assert TorchEngine(model.cuda(), decoding).translate(SOURCES) == expected
