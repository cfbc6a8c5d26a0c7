"""The methods from 2019 on, each against a hand calculation or an independent library."""

import copy
import math

import numpy as np
import pytest
import torch
from scipy.spatial.distance import mahalanobis
from sklearn.linear_model import Ridge
from torch import nn

import faultstream as fs
from faultstream.preprocessing import ProcessFeatures
from faultstream.strategies.agem import project
from faultstream.strategies.dt2w import soft_dtw
from faultstream.strategies.erace import among_present
from faultstream.strategies.fecam import shrunk_correlation
from faultstream.strategies.foster import balanced_distillation, class_weights
from faultstream.strategies.ranpac import held_out_errors
from faultstream.testing.trial import lesson, probe, stream, teach

tensor = torch.tensor
EVERYTHING = {key: np.concatenate([each[key] for each in stream()]) for key in "Xy"}


def unit(features):
    padded = np.column_stack([features, np.ones(len(features))])
    return padded / np.linalg.norm(padded, axis=1, keepdims=True)


def test_acil_in_stages_is_ridge_regression_on_everything():
    learner = teach(fs.ACIL(epochs=1, expansion=50, ridge=0.3), stream())
    hidden = np.maximum(unit(learner.embed(EVERYTHING["X"])) @ learner.projection_.numpy(), 0)
    targets = EVERYTHING["y"][:, None] == learner.labels_
    ridge = Ridge(0.3, fit_intercept=False).fit(hidden, targets)
    np.testing.assert_allclose(learner.weights_, ridge.coef_.T, atol=1e-5)


@pytest.mark.parametrize("kind", [fs.ACIL, fs.FeCAM])
def test_on_fixed_features_the_stages_do_not_matter(kind):
    staged = teach(kind(transform=nn.Flatten()), stream())
    at_once = kind(transform=nn.Flatten()).learn(**EVERYTHING)
    assert staged.history_ == []
    np.testing.assert_allclose(staged.predict_proba(probe()), at_once.predict_proba(probe()), 1e-6)


@pytest.mark.parametrize("kind", [fs.ACIL, fs.RanPAC, fs.FeCAM])
def test_one_feature_that_differs_only_in_size_is_enough(kind):
    X, y = np.repeat([1.0, 3.0], 10)[:, None, None] * np.ones((1, 1, 4)), np.repeat([0, 1], 10)
    assert kind(transform=lambda windows: windows.mean(2)).learn(X, y).score(X, y) == 1


def test_streaming_mdas_features_are_taken_as_it_takes_them():
    data = lesson([0, 1], [30, 5])
    ours = fs.FeCAM(transform=ProcessFeatures()).learn(**data)
    theirs = ProcessFeatures().fit(tensor(data["X"][:30]))(tensor(probe()))
    np.testing.assert_allclose(ours.embed(probe()), theirs.mean(1), atol=1e-6)


@pytest.mark.parametrize(("fused", "width"), [(True, 256), (False, 64)])
def test_the_features_are_frozen_after_the_first_stage_and_no_window_is_kept(fused, width):
    first, *later = stream()
    learner = fs.FeCAM(epochs=1, fused=fused).learn(**first)
    before = learner.embed(probe())
    assert np.array_equal(teach(learner, later).embed(probe()), before)
    assert before.shape == (16, width)
    assert len(learner.memory_) == 0


def test_ranpacs_errors_are_those_of_a_ridge_fit_to_the_other_rows():
    hidden, targets = np.split(np.random.default_rng(0).normal(size=(10, 14)), [12], axis=1)
    ridges = [0.1, 10.0]
    fits = [Ridge(r, fit_intercept=False).fit(hidden[:8], targets[:8]) for r in ridges]
    expected = [np.square(fit.predict(hidden[8:]) - targets[8:]).sum() for fit in fits]
    found = held_out_errors(tensor(hidden), tensor(targets), tensor([8, 9]), tensor(ridges))
    np.testing.assert_allclose(found, expected, 1e-6)


@pytest.mark.parametrize(("validates_on_itself", "ridge"), [(False, 100.0), (True, 0.01)])
def test_ranpac_fits_noise_only_if_the_validation_windows_reward_it(validates_on_itself, ridge):
    rng = np.random.default_rng(0)
    data = {"X": rng.normal(size=(200, 1, 6)), "y": rng.integers(2, size=200)}
    validation = (data["X"], data["y"]) if validates_on_itself else None
    chosen = fs.RanPAC(transform=nn.Flatten(), expansion=64).learn(**data, validation=validation)
    fixed = fs.ACIL(transform=nn.Flatten(), expansion=64, ridge=ridge).learn(**data)
    torch.testing.assert_close(chosen.weights_, fixed.weights_)


def test_fecams_shrinkage_by_hand():
    # The mean variance is 3 and the mean covariance 1, which give [[5, 2], [2, 7]].
    found = shrunk_correlation(tensor([[2.0, 1], [1, 4]]), 1)
    torch.testing.assert_close(found, tensor([[1, 2 / 35**0.5], [2 / 35**0.5, 1]]))


def test_fecams_probabilities_follow_scipys_mahalanobis_distances():
    def directions(X):
        return unit(np.sign(X[:, 0]) * np.sqrt(np.abs(X[:, 0])))

    learner = teach(fs.FeCAM(transform=lambda windows: windows[:, 0], sharpness=1), stream())
    closeness = []
    for label in learner.classes_:
        own = directions(EVERYTHING["X"][EVERYTHING["y"] == label])
        inverse = np.linalg.inv(shrunk_correlation(tensor(np.cov(own.T)), 1).numpy())
        closeness.append([mahalanobis(z, own.mean(0), inverse) ** -2 for z in directions(probe())])
    np.testing.assert_allclose(
        learner.predict_proba(probe()).T, closeness / np.sum(closeness, 0), 1e-4
    )


@pytest.mark.parametrize(("reference", "expected"), [((-1, 1), (1.5, 1.5)), ((1, 0), (2, 1))])
def test_agems_projection_by_hand(reference, expected):
    gradients = [tensor([2.0]), tensor([1.0])]
    project(gradients, [tensor([float(part)]) for part in reference])
    assert tuple(part.item() for part in gradients) == expected


def test_agems_step_is_at_right_angles_to_a_memory_that_it_would_hurt():
    old = lesson([0, 1], 4)
    settings = {"optimizer": torch.optim.SGD, "backbone": lambda _: nn.Flatten(), "epochs": 1}
    learner = fs.AGEM(learning_rate=0.1, **settings).learn(**old)
    head = copy.deepcopy(learner.network_.head)
    nn.functional.cross_entropy(head(tensor(learner.embed(old["X"]))), tensor(old["y"])).backward()
    after = learner.learn(old["X"], 1 - old["y"]).network_.head
    pairs = list(zip(head.parameters(), after.parameters(), strict=True))
    assert sum(((new - was) * was.grad).sum() for was, new in pairs).abs() < 1e-6
    assert (after.weight - head.weight).norm() > 1e-2


def test_erace_leaves_absent_classes_alone():
    logits = tensor([[0.0, 9, math.log(3)], [0, 9, 0]], requires_grad=True)
    (loss := among_present(logits, tensor([2, 0]))).backward()
    assert loss.item() == pytest.approx((math.log(4 / 3) + math.log(2)) / 2)
    assert not logits.grad[:, 1].any()


def test_fosters_weights_and_distillation_by_hand():
    # At β = 1/2 the effective numbers are 1 and 1.5.
    weights = tensor(class_weights(np.array([1, 2]), 0.5))
    assert weights.tolist() == pytest.approx([1.2, 0.8])
    loss = balanced_distillation(tensor([[2 * math.log(3), 0]]), torch.zeros(1, 2), weights, 2)
    assert loss.item() == pytest.approx(0.6 * math.log(4 / 3) + 0.4 * math.log(4))


def test_foster_ends_each_stage_no_larger_than_fine_tuning():
    sizes = [
        sum(map(torch.numel, teach(kind(epochs=1), stream()).network_.parameters()))
        for kind in (fs.FOSTER, fs.FineTune)
    ]
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("length", [1, 2, 4])
def test_soft_dtw_sums_over_every_alignment(length):
    def costs_of_paths(row, column):
        here = (first[0, :, row] - second[0, :, column]).square().sum()
        steps = [(row - 1, column), (row, column - 1), (row - 1, column - 1)]
        earlier = [cost for step in steps if min(step) >= 0 for cost in costs_of_paths(*step)]
        return [here + cost for cost in earlier or [0]]

    first, second = tensor(np.random.default_rng(0).normal(size=(2, 1, 3, length)))
    expected = -(-torch.stack(costs_of_paths(length - 1, length - 1))).logsumexp(0)
    torch.testing.assert_close(soft_dtw(first, second)[0], expected)
    assert torch.autograd.gradcheck(soft_dtw, (first.requires_grad_(), second))


def test_dt2w_keeps_each_cells_mean_from_when_it_was_learned_and_the_first_radius():
    first, second = lesson([0, 1]), lesson([2])
    learner = fs.DT2W(epochs=1).learn(**first)
    then = learner.embed(first["X"]).reshape(2, 10, -1)
    now = learner.learn(**second).embed(second["X"])
    np.testing.assert_allclose(learner.means_, [*then.mean(1), now.mean(0)], atol=1e-5)
    assert learner.radius_.item() == pytest.approx(then.var(1).mean() ** 0.5)
