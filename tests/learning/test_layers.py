import pytest
import torch
from torch import nn

from dflnet.models._layers import DropoutReluPool


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_it_equals_dropout_relu_and_pooling_with_the_same_mask(layout, dtype):
    torch.manual_seed(0)
    conv = nn.Conv2d(2, 5, 3).to(dtype, memory_format=layout)
    inputs, slope = torch.randn(7, 2, 9, 12, dtype=dtype), torch.randn(7, 5, 3, 5, dtype=dtype)
    maps = conv(inputs)
    fast = DropoutReluPool(0.4)(maps)
    plain = nn.functional.max_pool2d((conv(inputs) * (maps != 0) / 0.6).relu(), 2)
    assert (maps == 0).float().mean().item() == pytest.approx(0.4, abs=0.03)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*(torch.autograd.grad(out, conv.weight, slope) for out in (fast, plain)))


def test_it_drops_nothing_in_a_test():
    maps = torch.randn(3, 4, 7, 9)
    assert torch.equal(DropoutReluPool(0.4).eval()(maps), nn.functional.max_pool2d(maps.relu(), 2))


def test_its_mask_follows_torchs_seed():
    def dropped(seed):
        torch.manual_seed(seed)
        DropoutReluPool(0.5)(maps := torch.ones(2, 3, 8, 8))
        return maps.tolist()

    assert dropped(1) == dropped(1) != dropped(2)
