import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from ddrs.loss.cross_entropy import cross_entropy


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_the_fused_cross_entropy_equals_torchs(chunks, smoothing):
    hidden = torch.randn(47, 5, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(11, 5, dtype=torch.float64, requires_grad=True)
    targets, shares = torch.randint(11, (47,)), torch.rand(47)
    each = F.cross_entropy(hidden @ weight.T, targets, label_smoothing=smoothing, reduction="none")
    expected, found = (
        (each * shares).sum(),
        cross_entropy(hidden, weight, targets, shares, smoothing),
    )
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(loss, (hidden, weight)) for loss in (found, expected)))
