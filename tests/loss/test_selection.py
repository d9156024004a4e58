import pytest
import torch
from torch.testing import assert_close

from ddrs.loss import ddrs_loss, reference_log_probs
from ddrs.loss.selection import annealed, l_max, l_mid, l_sum, selected
from tests import plain
from tests.experiments import python

INF = torch.inf


def with_gradients(function, hidden, weight, *rest, **options):
    loss = function(hidden, weight, *rest, **options)
    return loss, *torch.autograd.grad(loss / 7, (hidden, weight))


def test_the_three_losses_by_hand():
    log_probs = torch.tensor([[0.1, 0.4, 0.0], [0.0, 0.0, 0.0]]).log()
    for loss, probability in {l_sum: 0.2, l_mid: 0.5, l_max: 0.4}.items():
        assert_close(loss(log_probs), -torch.tensor([probability, 1.0]).log())


@pytest.mark.parametrize(
    ("progress", "first_stage", "expected"),
    [
        (0, 2 / 3, l_sum),
        (2 / 3, 2 / 3, l_mid),
        (1, 2 / 3, l_max),
        (0, 0, l_mid),
        (1, 0, l_max),
        (0, 1, l_sum),
        (1, 1, l_mid),
    ],
)
def test_the_schedule_at_its_corners(progress, first_stage, expected):
    log_probs = -5 * torch.rand(4, 3)
    assert_close(annealed(log_probs, progress, first_stage), expected(log_probs))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("blank", [0, 3])
@pytest.mark.parametrize("progress", [0, 0.3, 2 / 3, 0.9, 1])
def test_the_fused_path_equals_the_plain_one(chunks, progress, blank, dtype):
    case = plain.lattice_case(blank=blank, dtype=dtype)
    found = with_gradients(ddrs_loss, *case, progress=progress, blank=blank)
    assert_close(found, with_gradients(plain.ddrs_loss, *case, progress=progress, blank=blank))


@pytest.mark.parametrize("progress", [0.3, 0.9])
def test_gradcheck(chunks, progress):
    hidden, weight, *rest = plain.lattice_case(sentences=4, frames=6, width=2)
    assert torch.autograd.gradcheck(
        lambda h, w: ddrs_loss(h, w, *rest, progress=progress), (hidden, weight)
    )


def test_a_retained_graph_gives_the_same_gradient_again():
    hidden, weight, *rest = plain.lattice_case()
    loss = ddrs_loss(hidden, weight, *rest, progress=0.5) / 7
    first = torch.autograd.grad(loss, (hidden, weight), retain_graph=True)
    kept = [gradient.clone() for gradient in first]
    assert_close(torch.autograd.grad(loss, (hidden, weight)), kept)
    assert_close(first, kept)


def test_logits_far_past_the_range_of_exp():
    hidden, weight, *rest = plain.lattice_case()
    case = 300 * hidden, weight, *rest
    found = with_gradients(ddrs_loss, *case, progress=0.5)
    assert_close(found, with_gradients(plain.ddrs_loss, *case, progress=0.5))


def test_the_same_value_without_gradients():
    case = plain.lattice_case()
    with torch.inference_mode():
        found = ddrs_loss(*case, progress=0.5)
    assert_close(found, ddrs_loss(*case, progress=0.5).detach())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_mixed_precision_stays_close(chunks, device):
    case = [x.to(device) for x in plain.lattice_case(dtype=torch.float32)]
    expected = with_gradients(plain.ddrs_loss, *case, progress=0.3)
    with torch.autocast(device, torch.bfloat16):
        found = with_gradients(ddrs_loss, *case, progress=0.3)
    assert not torch.equal(found[0], ddrs_loss(*case, progress=0.3))
    assert_close(found, expected, atol=0.03, rtol=0.02)


def test_an_unalignable_reference_is_never_selected():
    hidden, weight = torch.randn(1, 4, 2, requires_grad=True), torch.randn(3, 2, requires_grad=True)
    rest = torch.tensor([4]), torch.tensor([[[1, 1, 1], [1, 2, 1]]]), torch.tensor([[3, 3]])
    log_probs = reference_log_probs(hidden @ weight.T, *rest)
    assert selected(log_probs).tolist() == [0, 1]
    assert_close(ddrs_loss(hidden, weight, *rest, progress=1), -log_probs[0, 1])


@pytest.mark.parametrize("progress", [0, 0.5, 1])
def test_a_sentence_with_no_usable_reference_adds_nothing(progress):
    hidden, weight, *rest = plain.lattice_case()
    found = with_gradients(
        ddrs_loss, hidden[1:2], weight, *(x[1:2] for x in rest), progress=progress
    )
    assert all((tensor == 0).all() for tensor in found)


def test_equal_references_share_the_count():
    log_probs = torch.tensor([[-1, -1, -2], [-3, -INF, -2], [-INF, -INF, -INF]])
    assert selected(log_probs).tolist() == [0.5, 0.5, 1]


def test_progress_must_be_a_share():
    with pytest.raises(ValueError, match="progress 100"):
        ddrs_loss(*plain.lattice_case(), progress=100)


def test_the_loss_imports_no_other_dependency():
    code = "import sys, ddrs.loss; print({'pydantic', 'sacrebleu', 'typer'} & set(sys.modules))"
    assert python("-c", code).stdout.strip() == b"set()"
