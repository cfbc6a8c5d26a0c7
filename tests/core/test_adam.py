import pytest
import torch

from faultstream.core.adam import Adam


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("weight_decay", [0.0, 0.1])
def test_the_updates_equal_those_of_torchs_class_bit_for_bit(weight_decay, device):
    starts = torch.randn(3, 5, generator=torch.Generator().manual_seed(0)).to(device)
    ours, theirs = ([torch.nn.Parameter(row.clone()) for row in starts] for _ in range(2))
    optimiser = Adam(ours, weight_decay)
    reference = torch.optim.Adam(theirs, weight_decay=weight_decay, fused=True)
    for number in range(6):
        optimiser.learning_rate = reference.param_groups[0]["lr"] = 0.1 / (1 + number)
        for weights in ours, theirs:  # the second has a gradient only at times, the third never
            torch.stack(weights[: 1 + number % 2]).sin().sum().backward()
        optimiser.update()
        reference.step()
        reference.zero_grad()
    assert torch.stack(ours).equal(torch.stack(theirs))
    assert not ours[0].equal(starts[0])
