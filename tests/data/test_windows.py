import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import faultstream as fs
from faultstream.data.drawing import draw_windows
from faultstream.data.windows import sliding_windows


@given(window=st.integers(1, 20), stride=st.integers(1, 25), extra=st.integers(0, 40))
def test_windows_are_the_slices_without_a_copy(window, stride, extra):
    signal = np.arange(2.0 * (window + extra)).reshape(2, -1)
    windows = sliding_windows(signal, window, stride)
    slices = [signal[:, start : start + window] for start in range(0, extra + 1, stride)]
    np.testing.assert_array_equal(windows, slices)
    assert np.shares_memory(windows, signal)
    assert not windows.flags.writeable


def test_windows_do_not_overlap_by_default():
    assert sliding_windows(np.arange(7)[None], 3).tolist() == [[[0, 1, 2]], [[3, 4, 5]]]


@pytest.mark.parametrize(
    ("window", "stride", "message"),
    [(6, 1, "5 samples, fewer than"), (0, 1, "window"), (2.5, 1, "window"), (2, -1, "stride")],
)
def test_bad_sizes_are_refused(window, stride, message):
    with pytest.raises(ValueError, match=message):
        sliding_windows(np.zeros((1, 5)), window, stride)


def test_drawing_from_a_run_up_reads_the_speed_of_the_drawn_windows_only():
    ramp = np.arange(1, 50_001, dtype=float)
    run_up = fs.Recording(ramp, sample_rate=1000, rpm=ramp)
    tracemalloc.start()
    X, context = draw_windows([run_up], 2000, 1, 5, np.random.default_rng(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(context["rpm"], X[:, 0])
    assert peak < 10 * ramp.nbytes
