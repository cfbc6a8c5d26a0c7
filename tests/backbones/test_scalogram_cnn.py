import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from faultstream.backbones import ScalogramCNN, scalogram


@given(
    shape=st.tuples(st.integers(0, 5), st.just(2), st.integers(1, 13), st.integers(1, 13)),
    pool_first=st.booleans(),
    map_values=st.sampled_from([1, 500, 10**6]),
)
def test_prediction_in_parts_equals_the_pass_that_gradients_take(shape, pool_first, map_values):
    torch.manual_seed(0)
    network, images = ScalogramCNN(2, (4, 4, 4), pool_first=pool_first).eval(), torch.randn(shape)
    whole = network(images)
    with torch.no_grad(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(scalogram, "_CPU_MAP_VALUES", map_values)
        torch.testing.assert_close(network(images), whole)


def test_batch_norm_in_training_sees_the_whole_batch_even_without_gradients(monkeypatch):
    monkeypatch.setattr(scalogram, "_CPU_MAP_VALUES", 1)
    network, images = ScalogramCNN(1), torch.randn(4, 1, 16, 16)
    whole = network(images)
    with torch.no_grad():
        torch.testing.assert_close(network(images), whole)


@pytest.mark.parametrize("shape", [(32, 64), (7, 11), (1, 9), (5, 1), (1, 1)])
def test_prediction_pools_exactly_as_training_does(shape):
    network, images = ScalogramCNN(2).eval(), torch.randn(3, 2, *shape)
    with torch.no_grad():
        predicted = network(images)
    assert torch.equal(predicted, network(images))
