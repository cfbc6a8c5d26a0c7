import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from faultstream.evaluation import metrics

LABELS = ["ok", "ball", "race", "cage"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.sampled_from(LABELS), st.sampled_from(LABELS)), min_size=1))
def test_scores_agree_with_scikit_learn(pairs):
    true, predicted = zip(*pairs, strict=True)
    confusion = metrics.confusion_matrix(true, predicted, LABELS)
    assert (confusion == reference.confusion_matrix(true, predicted, labels=LABELS)).all()
    assert metrics.accuracy(confusion) == pytest.approx(reference.accuracy_score(true, predicted))
    balanced = reference.balanced_accuracy_score(true, predicted)
    assert metrics.balanced_accuracy(confusion) == pytest.approx(balanced)
    f1 = reference.f1_score(true, predicted, labels=sorted(set(true)), average="macro")
    assert metrics.macro_f1(confusion) == pytest.approx(f1)


@pytest.mark.parametrize(("predicted", "cause"), [([1, 7], "only the classes"), ([1], "has 1")])
def test_confusion_matrix_refuses_labels_that_do_not_fit(predicted, cause):
    with pytest.raises(ValueError, match=cause):
        metrics.confusion_matrix([1, 2], predicted, [1, 2])


def test_forgetting_of_the_worked_example():
    matrix = [[0.9, np.nan, np.nan], [0.8, 0.7, np.nan], [0.6, 0.8, 0.1]]
    assert metrics.forgetting(matrix) == pytest.approx(0.15)


def test_accuracy_before_a_task_is_learned_cannot_be_forgotten():
    assert metrics.forgetting([[0.9, 1.0, 1.0], [0.9, 0.5, 1.0], [0.9, 0.5, 0.2]]) == 0
    assert metrics.forgetting([[0.9, 1.0]]) == 0


def test_spread_of_the_worked_example():
    assert metrics.spread([90, 91, 92]) == pytest.approx((91, 1, 2.4841), abs=1e-4)


def test_interval_agrees_with_scipy():
    values = np.random.default_rng(0).normal(size=7)
    mean, _, half = metrics.spread(values)
    assert (mean - half, mean + half) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


def test_one_seed_has_no_spread_and_a_gap_is_not_skipped():
    assert metrics.spread([90]) == pytest.approx((90, np.nan, np.nan), nan_ok=True)
    assert np.isnan(metrics.spread([90, np.nan, 92])).all()


def test_calibration_error_by_hand():
    # Two windows at 0.55 with one right (gap 0.05), three near 0.95 with two right (gap 0.3).
    error = metrics.calibration_error([0.55, 0.55, 0.95, 0.95, 1.0], [1, 0, 1, 1, 0], bins=10)
    assert error == pytest.approx(0.4 * 0.05 + 0.6 * 0.3)


def test_calibration_error_tells_honest_confidence_from_overconfidence():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.3, 0.8, 50_000)
    correct = rng.random(50_000) < confidence
    assert metrics.calibration_error(confidence, correct) < 0.01
    assert metrics.calibration_error(confidence + 0.2, correct) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_auroc_counts_ties_as_scikit_learn_does_and_skips_untested_classes(seed):
    rng = np.random.default_rng(seed)
    true, scores = rng.integers(3, size=40), rng.random((40, 4)).round(1)
    areas = [reference.roc_auc_score(true == label, scores[:, label]) for label in range(3)]
    assert metrics.macro_auroc(true, scores, range(4)) == pytest.approx(np.mean(areas))
    assert np.isnan(metrics.macro_auroc([0] * 40, scores, range(4)))
