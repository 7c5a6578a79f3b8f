"""Derivatives against retraining with scikit-learn."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC
from support import UNITS, blobs, is_before

import svmcert

KERNELS = {
    "linear": {},
    "poly": {"gamma": 0.15, "coef0": 0.7, "degree": 3},
    "sigmoid": {"gamma": 0.04, "coef0": -0.5},
    "rbf": {"gamma": 0.2},
}


def data(classes, rows=20):
    X, y = blobs(rows * classes, classes)
    return X / UNITS - 1, y, blobs(3, classes, seed=1)[0] / UNITS - 1


def retrain(estimator, X, y, weights=None):
    """LIBSVM's kernel values are float32, so a difference needs a tight fit and a long step."""
    name = "svc__tol" if hasattr(estimator, "steps") else "tol"
    options = {} if weights is None else {"sample_weight": weights}
    return clone(estimator).set_params(**{name: 1e-10}).fit(X, y, **options)


def assert_close(found, expected, share):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * np.abs(expected).max())


def check_against_retraining(estimator, X, y, samples, weights=None, direction=None):
    study = svmcert.sensitivity(estimator, X, y, sample_weight=weights)
    if direction is None:
        direction = np.random.default_rng(2).uniform(-1, 1, X.shape)
    ahead, behind = (study.derivatives(sign * direction)[1] for sign in (1, -1))
    step = min(1e-3, 0.5 * np.min([ahead, behind]))
    fits = [retrain(estimator, X + sign * step * direction, y, weights) for sign in (1, -1)]

    def difference(read):
        return (read(fits[0]) - read(fits[1])) / (2 * step)

    found = np.tensordot(study.gradient(samples), direction, 2)
    assert_close(found, difference(lambda fit: fit.decision_function(samples)), 0.02)
    intercepts = difference(lambda fit: (fit[-1] if hasattr(fit, "steps") else fit).intercept_)
    assert_close(np.atleast_1d(study.derivatives(direction)[0].b), intercepts, 0.02)
    return study, direction, difference


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("classes", "shape"), [(2, "ovr"), (4, "ovo"), (3, "ovr")])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_gradients_match_retraining(kernel, classes, shape, is_weighted):
    X, y, samples = data(classes)
    svc = SVC(kernel=kernel, C=0.9, decision_function_shape=shape, **KERNELS[kernel])
    weights = np.arange(len(y)) % 7 * 0.37 if is_weighted else None
    svc.set_params(class_weight={1: 2.5} if is_weighted else None)
    check_against_retraining(svc.fit(X, y, sample_weight=weights), X, y, samples, weights)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_dual_and_its_derivatives_match_retraining(kernel):
    X, y, samples = data(2)
    svc = SVC(kernel=kernel, C=0.9, class_weight="balanced", **KERNELS[kernel]).fit(X[3:], y[3:])
    X, y = X[3:], y[3:]
    study, direction, difference = check_against_retraining(svc, X, y, samples)

    def dual(fit, rows):
        alpha = np.zeros(len(y))
        alpha[fit.support_] = np.abs(fit.dual_coef_[0])
        rows[fit.support_] = fit.support_vectors_
        margins = (2 * y - 1) * fit.decision_function(rows) - 1
        return np.array([alpha, np.maximum(margins, 0), np.maximum(-margins, 0)])

    def moved(fit):
        shift = fit.support_vectors_[0, 0] - X[fit.support_[0], 0]
        return dual(fit, X + shift / direction[fit.support_[0], 0] * direction)

    tight, (alpha, b, g, psi) = retrain(svc, X, y), study.solution
    assert_close([alpha, g, psi], dual(tight, X.copy()), 1e-4)
    assert b == pytest.approx(tight.intercept_[0], abs=1e-5)
    np.testing.assert_array_equal(study.categories, np.select([g > 0, psi > 0], ["B", "C"], "A"))
    rates, _ = study.derivatives(direction)
    assert_close([rates.alpha, rates.g, rates.psi], difference(moved), 0.02)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [2, 3])
def test_the_worst_noise_moves_a_score_as_predicted(kernel, classes):
    X, y, samples = data(classes)
    weights = 0.5 + np.arange(len(y)) % 7 * 0.37
    svc = SVC(kernel=kernel, C=0.9, decision_function_shape="ovo", **KERNELS[kernel])
    study = svmcert.sensitivity(svc.fit(X, y, sample_weight=weights), X, y, weights)
    gradients = study.gradient(samples[0]).reshape(-1, *X.shape)
    for pair, noise in enumerate(0.9 * np.atleast_1d(study.active_set().noise)):
        scores, changes, _ = (part.ravel() for part in study.estimate(samples[:1], noise))
        moved = retrain(svc, X + noise * np.sign(gradients[pair]), y, weights)
        change = moved.decision_function(samples[:1]).ravel()[pair] - scores[pair]
        assert change == pytest.approx(changes[pair], rel=0.05)


def test_a_model_of_several_blocks_matches_a_direct_solution():
    X, y, samples = data(2, rows=1200)
    study = svmcert.sensitivity(SVC(gamma=0.8, C=3).fit(X, y), X, y)
    free, beta = study.categories == "A", (2 * y - 1) * study.solution.alpha
    assert free.sum() > 1024

    def scores(rows):
        kernel = rbf_kernel(rows[free], rows, gamma=0.8)
        system = np.pad(kernel[:, free], (0, 1), constant_values=1)
        system[-1, -1] = 0
        gaps = np.append(2 * y[free] - 1 - kernel @ beta, -beta.sum())
        *change, bias = np.linalg.solve(system, gaps)
        values = rbf_kernel(samples, rows, gamma=0.8)
        return values @ beta + values[:, free] @ change + bias

    direction = np.random.default_rng(2).uniform(-1, 1, X.shape)
    expected = (scores(X + 1e-6 * direction) - scores(X - 1e-6 * direction)) / 2e-6
    assert_close(np.tensordot(study.gradient(samples), direction, 2), expected, 1e-5)
    assert study.active_set().at_least <= study.derivatives(direction)[1]


def test_a_prediction_flips_at_about_the_estimated_noise():
    X, y, _ = data(3)
    svc = SVC(gamma=0.2, decision_function_shape="ovo").fit(X, y)
    study, samples = svmcert.sensitivity(svc, X, y), blobs(600, 3, seed=4)[0] / UNITS - 1
    scores, changes, flips = study.estimate(samples, 1.0)
    at = np.argsort(flips)[2]
    pair = np.argmin(np.abs(scores[at]) / changes[at])
    worst = -np.sign(scores[at, pair] * study.gradient(samples[at])[pair]) * flips[at]
    labels = [retrain(svc, X + k * worst, y).predict(samples[[at]])[0] for k in (0, 0.9, 1.1)]
    assert labels[0] == labels[1] != labels[2]


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        SVC(kernel="poly", coef0=1.0),
        make_pipeline(StandardScaler(), SVC()),
        make_pipeline(StandardScaler(with_mean=False), SVC(kernel="poly", coef0=1.0)),
        make_pipeline(StandardScaler(with_std=False), SVC(kernel="poly", coef0=1.0)),
    ],
)
def test_gamma_and_a_scaler_are_refitted_too(estimator):
    X, y = blobs(40, 2)
    samples = blobs(3, 2, seed=1)[0]
    # A stretch and a shift move the statistics most.
    direction = 0.3 * (X / UNITS + np.random.default_rng(0).normal(size=X.shape))
    study, *_ = check_against_retraining(estimator.fit(X, y), X, y, samples, None, direction)
    sizes = np.abs(study.gradient(samples)).sum(axis=(1, 2))
    assert_close(study.estimate(samples, 0.5).worst_change, 0.5 * sizes, 1e-12)


def test_every_kind_of_input_gives_the_same_gradient():
    X, y, samples = data(3)
    X[np.abs(X) < 0.5] = 0
    expected = svmcert.sensitivity(SVC().fit(X, y), X, y).gradient(samples)
    assert expected.shape == (3, 3, *X.shape)

    rows = sparse.csr_array(X)
    study = svmcert.sensitivity(SVC().fit(rows, y), rows, y)
    assert_close(study.gradient(sparse.csr_array(samples)), expected, 1e-8)
    assert_close(study.gradient(samples[0].tolist()), expected[0], 1e-8)

    frame, tests = (pd.DataFrame(table, columns=list("abcdef")) for table in (X, samples))
    names = np.array(["ant", "bee", "cat"])[y]
    search = GridSearchCV(SVC(), {"C": [1.0]}, cv=2).fit(frame, names)
    study = svmcert.sensitivity(search, frame, names)
    assert study.pairs == [("ant", "bee"), ("ant", "cat"), ("bee", "cat")]
    assert_close(study.gradient(tests[list("fedcba")]), expected, 1e-8)
    assert_close(study.gradient(tests.iloc[1][::-1]), expected[1], 1e-8)


def test_a_study_outlives_changes_to_the_caller_s_rows():
    X, y, samples = data(2)
    expected = svmcert.sensitivity(SVC().fit(X, y), X, y).gradient(samples)
    study = svmcert.sensitivity(SVC().fit(X, y), X, y)
    X[::2] += 1
    np.testing.assert_array_equal(study.gradient(samples), expected)


def test_rows_that_the_kernel_cannot_see_have_no_derivatives():
    X, y, samples = data(2)
    study = svmcert.sensitivity(SVC(gamma=1e5, C=5).fit(X, y), X, y)
    assert not study.gradient(np.vstack([samples, X[:2]])).any()
    assert study.active_set() == (np.inf, np.inf, -1)


def test_one_pair_is_its_own_binary_classifier():
    X, y, samples = data(3)
    study = svmcert.sensitivity(SVC(gamma=0.2).fit(X, y), X, y, classes=(2, 0))
    kept = y != 1
    binary = svmcert.sensitivity(SVC(gamma=0.2).fit(X[kept], y[kept]), X[kept], y[kept])
    assert_close(study.gradient(samples)[:, kept], binary.gradient(samples), 1e-8)
    assert set(study.categories[~kept]) == {""}


def test_wide_sparse_data_needs_no_dense_gradient():
    X, y, samples = data(2, rows=40)
    wide, tests = (
        sparse.hstack([sparse.csr_array((len(table), 2 * 10**6)), table], format="csr")
        for table in (X, samples)
    )
    study = svmcert.sensitivity(SVC(gamma=0.2).fit(wide, y), wide, y)
    narrow = svmcert.sensitivity(SVC(gamma=0.2).fit(X, y), X, y)
    assert_close(study.estimate(tests, 1).flip_noise, narrow.estimate(samples, 1).flip_noise, 1e-8)
    with pytest.raises(ValueError, match="exceed the limit"):
        study.gradient(tests[[0] * 8])


def test_duplicate_rows_are_named_and_other_pairs_still_report():
    X, y, samples = data(3)
    categories = svmcert.sensitivity(SVC(gamma=0.2).fit(X, y), X, y).categories
    row = np.flatnonzero((categories[0] == "A") & (categories[1] == "B"))[0]
    X, y = np.vstack([X, X[row]]), np.append(y, y[row])
    svc = SVC(gamma=0.2, decision_function_shape="ovo").fit(X, y)
    with pytest.warns(UserWarning, match=f"0 vs 1: duplicate rows .* rows {row}, 60"):
        study = svmcert.sensitivity(svc, X, y)
    unknown = np.isnan(study.gradient(samples[0])).mean(axis=(1, 2))
    np.testing.assert_array_equal(unknown, [1, 0, 0])
    np.testing.assert_array_equal(np.isnan(study.active_set().noise), unknown)
    np.testing.assert_array_equal(np.isnan(study.derivatives(X)[0].b), unknown)
    with pytest.raises(svmcert.HypothesisError) as raised:
        svmcert.sensitivity(svc, X, y, classes=(0, 1))
    assert raised.value.rows == [row, 60]


def test_a_loose_fit_has_the_optimum_s_gradient_and_a_warning():
    X, y, samples = data(2)
    tight, loose = (
        SVC(gamma=0.2, C=1e9 if is_before(1, 6) else np.inf, tol=tol).fit(X, y)
        for tol in (1e-6, 0.9)
    )
    with pytest.warns(UserWarning, match="exact optimum"):
        study = svmcert.sensitivity(loose, X, y)
    assert_close(study.gradient(samples), svmcert.sensitivity(tight, X, y).gradient(samples), 1e-8)


def test_other_estimators_and_other_rows_are_refused():
    X, y, _ = data(2)
    for estimator in [NuSVC(), LinearSVC(), make_pipeline(MinMaxScaler(), SVC())]:
        with pytest.raises(svmcert.UnsupportedError):
            svmcert.sensitivity(estimator.fit(X, y), X, y)

    svc = SVC(gamma=0.2).fit(X, y)
    for rows, labels, weights, cause in [
        (X * 1.01, y, None, "not among the training rows"),
        (X[1:], y[1:], None, "fit was given 40"),
        (X, 1 - y, None, "another label"),
        (X, y, np.full(len(y), 2), "below its bound"),
        (X, y, [1, 2], "expected 40 weights"),
    ]:
        with pytest.raises(ValueError, match=cause):
            svmcert.sensitivity(svc, rows, labels, weights)
    for estimator in [SVC(), make_pipeline(StandardScaler(), SVC(gamma=0.2))]:
        with pytest.raises(ValueError, match="other rows than X_train"):
            svmcert.sensitivity(estimator.fit(X, y), X * 1.01, y)

    X[:, 2] = 0.3
    with pytest.raises(svmcert.HypothesisError, match="column 2 of X_train is constant"):
        svmcert.sensitivity(make_pipeline(StandardScaler(), SVC()).fit(X, y), X, y)


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_each_feature_may_have_its_own_noise(steps):
    X, y, samples = data(2)
    study = svmcert.sensitivity(make_pipeline(*steps, SVC(gamma=0.2)).fit(X, y), X, y)
    sizes, amounts = np.abs(study.gradient(samples)).sum(axis=1), np.arange(X.shape[1]) / 10
    first = np.eye(X.shape[1])[0]
    for noise, each in [(["2%"], 0.02 * X.std(axis=0)), ([amounts], amounts), ([{0: 1}], first)]:
        assert_close(study.estimate(samples, *noise).worst_change, sizes @ each, 1e-12)
        assert_close(study.influence(samples, *noise), sizes.mean(axis=0) * each, 1e-12)
    for noise in ["1", -amounts, "-1%"]:
        with pytest.raises(ValueError, match="noise"):
            study.estimate(samples, noise)


def test_an_export_needs_no_cost_and_its_ranking_ignores_units(cli, tmp_path):
    X, y, samples = data(2)

    def study(svm, units, *options):
        estimator = make_pipeline(StandardScaler(), svm).fit(X * units, y)
        svmcert.export(estimator, tmp_path / "model")
        np.savez(tmp_path / "train.npz", X=X * units, y=y)
        np.save(tmp_path / "test.npy", samples * units)
        command = [cli, "sensitivity", "model", "--train", "train.npz", "--data", "test.npy"]
        return subprocess.run(
            [*command, *options], cwd=tmp_path, capture_output=True, text=True, check=False
        )

    svc, units = SVC(C=3, class_weight={0: 0.5}), 100.0 ** np.arange(X.shape[1])
    plain, rescaled = (json.loads(study(svc, own, "--json").stdout) for own in (1, units))
    assert [cost["cost"] for cost in plain["costs"]] == [1.5, 3]
    for ours, theirs in zip(
        *(own["influential_features"] for own in (plain, rescaled)), strict=True
    ):
        assert ours["index"] == theirs["index"]
        assert ours["worst_change"] == pytest.approx(theirs["worst_change"])
    assert "ranks their units" in study(svc, units, "--noise", "0.01").stdout
    assert "nu-SVC" in study(NuSVC(), 1, "--cost", "1").stderr
