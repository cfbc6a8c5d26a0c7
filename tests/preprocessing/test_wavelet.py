import numpy as np
import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import convolve

from faultstream.preprocessing import ChannelScaler, MorletCWT, Scalogram, UnitScalogram


def noise(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape))


def direct(signal, frequency, omega0=6.0, method="direct"):
    width = omega0 / (2 * np.pi * frequency)
    lags = np.arange(1 - len(signal), len(signal)) / width
    wavelet = 2 * np.exp(-(lags**2) / 2 + 1j * omega0 * lags) / (width * np.sqrt(2 * np.pi))
    return np.abs(convolve(signal, wavelet, mode="same", method=method))


@pytest.mark.parametrize("length", [1, 7, 50, 513, 2000])
def test_equals_a_direct_float64_convolution(length):
    cwt, signal = MorletCWT(12), noise(1, 1, length)
    expected = np.stack([direct(signal.numpy()[0, 0], f) for f in cwt.frequencies.tolist()])
    assert np.abs(cwt(signal)[0, 0].numpy() - expected).max() < 1e-4 * expected.max()


def test_agrees_with_pywavelets_at_middle_scales():
    cwt = MorletCWT(8, min_frequency=0.01, max_frequency=0.04)
    signal, centre = noise(1, 1, 2000), 6 / (2 * np.pi)
    scales = centre / cwt.frequencies.numpy()
    theirs = np.abs(pywt.cwt(signal.numpy()[0, 0], scales, f"cmor2-{centre}", precision=16)[0])
    theirs *= 2 / np.sqrt(scales)[:, None]  # from unit energy to unit amplitude
    assert np.abs(cwt(signal)[0, 0].numpy() - theirs).max() < 0.02 * theirs.max()


@pytest.mark.parametrize("scale", [0, 100, 199])
def test_a_tone_peaks_at_its_frequency_with_a_flat_magnitude(scale):
    cwt = MorletCWT()
    tone = 3 * torch.sin(2 * torch.pi * cwt.frequencies[scale] * torch.arange(3000))
    middle = cwt(tone[None, None])[0, 0, :, 1100:1900]
    assert middle.mean(1).argmax() == scale
    assert middle[scale].numpy() == pytest.approx(3, rel=0.015)


def test_an_impulse_is_symmetric_and_does_not_wrap_around():
    impulses = torch.zeros(2, 1, 2001)
    impulses[0, 0, 1000] = impulses[1, 0, 0] = 1
    centred, at_edge = MorletCWT(20)(impulses)[:, 0]
    torch.testing.assert_close(centred, centred.flip(1), atol=1e-6, rtol=0)
    assert (at_edge[:, -100:].amax(1) < 1e-4 * at_edge.amax(1)).all()


def test_frequencies_are_in_hertz_given_a_rate():
    assert MorletCWT(3).frequencies.tolist() == pytest.approx([0.4, 0.04, 0.004])
    assert MorletCWT(3, sample_rate=1000).frequencies.tolist() == pytest.approx([400, 40, 4])


@given(length=st.integers(256, 3000), frames=st.sampled_from([8, 32, 64]))
def test_pooling_approximates_the_averaged_magnitudes(length, frames):
    signal = noise(1, 2, length, seed=length)
    full = MorletCWT(10)(signal)
    expected = torch.nn.functional.adaptive_avg_pool1d(full[0], frames)
    error = (MorletCWT(10, frames=frames)(signal)[0] - expected).abs()
    assert (error.mean(2) < 0.08 * expected.mean(2)).all()


def test_a_window_does_not_depend_on_its_batch():
    windows, cwt = noise(70, 2, 600), MorletCWT(16)
    torch.testing.assert_close(cwt(windows)[41:42], cwt(windows[41:42]))


def test_gradients_flow_and_give_the_same_magnitudes():
    windows, cwt = noise(2, 1, 300).requires_grad_(), MorletCWT(16)
    magnitudes = cwt(windows)
    magnitudes.sum().backward()
    torch.testing.assert_close(magnitudes, cwt(windows.detach()))
    # Magnitudes are homogeneous of degree one (Euler's theorem).
    assert (windows * windows.grad).sum().item() == pytest.approx(magnitudes.sum().item(), rel=1e-4)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="cycles per sample"):
        MorletCWT(max_frequency=2000)
    with pytest.raises(ValueError, match=r"\(n, channels, time\)"):
        MorletCWT()(torch.zeros(4, 100))


def test_scaler_is_a_z_score_then_asinh_with_scale_one_for_a_constant():
    scaler = ChannelScaler().fit(torch.tensor([[[1.0, 5.0], [0.1, 0.1]]]))
    scaled = scaler(torch.tensor([[[7.0], [3000.1]]]))
    assert scaled.flatten().tolist() == pytest.approx(np.arcsinh([2, 3000]))


def test_scaler_keeps_a_small_change_on_a_large_offset():
    windows = 1e9 + torch.tensor([[[-0.01, 0.01]]], dtype=torch.float64)
    scaled = ChannelScaler().fit(windows).standardise(windows)
    assert scaled.flatten().tolist() == pytest.approx([-1, 1], abs=1e-4)


def test_scalogram_keeps_amplitude_and_offset_but_not_units():
    windows = noise(8, 1, 1000)
    scalogram = Scalogram().fit(windows)
    image = scalogram(windows)
    assert image.shape == (8, 1, 32, 64)
    assert (scalogram(4 * windows) - image)[:, :, :-1].min() > 1
    assert (scalogram(windows + 2) - image)[:, :, -1].min() > 1
    in_other_units = Scalogram().fit(1e-9 * windows)(1e-9 * windows)
    torch.testing.assert_close(in_other_units, image, atol=1e-3, rtol=0)


def test_unit_scalogram_spans_zero_to_one_and_survives_a_constant():
    images = UnitScalogram(8)(torch.cat([noise(1, 1, 300), torch.ones(1, 1, 300)]))
    assert (images[0].min(), images[0].max(), images[1].max()) == (0, 1, 0)


@pytest.mark.parametrize(("n_scales", "length"), [(1, 7), (51, 300), (131, 2000), (200, 9000)])
def test_every_grouping_of_scales_equals_direct_convolution(n_scales, length):
    signals = np.random.default_rng(0).normal(size=(2, length))
    cwt = MorletCWT(n_scales)
    found = cwt(torch.tensor(signals)[None])[0]
    for scale, frequency in enumerate(cwt.frequencies.tolist()):
        expected = [direct(signal, frequency, method="fft") for signal in signals]
        np.testing.assert_allclose(found[:, scale], expected, atol=1e-4)
