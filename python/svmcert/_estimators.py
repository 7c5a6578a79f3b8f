"""Each supported estimator as a description, read off what its `predict` computes."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from ._chain import Chain, Storage
from ._decisions import WRAPPERS, describe_wrapper, wrapped
from ._description import (
    Calibration,
    Description,
    Kernel,
    Labelling,
    Rule,
    Score,
    Trained,
    pool_vectors,
)
from ._errors import Refusals, UnsupportedError
from ._kinds import is_before, is_skipped, kind_of, reader_for, require_fitted, steps_of
from ._matrices import canonical, dense, floats
from ._pairwise import behind_nystroem, pairwise_kernel
from ._transformers import describe_inverse, describe_steps
from ._types import Floats, Matrix

SEARCHES = ["GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"]
_NO_CLASSES = np.empty(0)


def describe(estimator: Any, storage: Storage) -> Description:
    """Describes what the estimator does with input that is stored in this way."""
    with Refusals() as refusals, refusals.noting("refit with a supported estimator in its place"):
        reader = reader_for(estimator, _READERS, "estimators")
    # A fixed threshold can predict through a fitted estimator without being fitted itself.
    is_fixed = kind_of(estimator) == "FixedThresholdClassifier"
    require_fitted(wrapped(estimator) if is_fixed else estimator)
    return reader(estimator, storage)


def first_part(estimator: Any) -> Any:
    """The part that first looks at the samples, and so knows their features. It may be None."""
    kind = kind_of(estimator)
    if kind == "Pipeline":
        parts = (first_part(step) for step in steps_of(estimator))
        return next((part for part in parts if part is not None), None)
    if _READERS.get(kind) is _search:
        return first_part(getattr(estimator, "best_estimator_", None))
    if kind in WRAPPERS:
        return first_part(wrapped(estimator))
    if kind == "TransformedTargetRegressor":
        return first_part(getattr(estimator, "regressor_", None))
    return estimator if hasattr(estimator, "n_features_in_") else None


def _kernel(svm: Any) -> Kernel:
    if callable(svm.kernel) or svm.kernel == "precomputed":
        what = "custom" if callable(svm.kernel) else "precomputed"
        raise UnsupportedError(
            f"{kind_of(svm)} with a {what} kernel cannot be verified; refit it with the linear, "
            "poly, rbf or sigmoid kernel"
        )
    if svm.kernel == "linear":
        return Kernel("linear")
    # `gamma` may be "scale" or "auto".
    return Kernel(svm.kernel, float(svm._gamma), float(svm.coef0), int(svm.degree))


def _libsvm(svm: Any, classes: Any, scores: list[Score]) -> Description:
    # LIBSVM converts its input to float64.
    kernel, chain = _kernel(svm), Chain.identity(svm.n_features_in_, Storage())
    vectors = canonical(svm.support_vectors_)
    return Description(chain, kernel, classes, vectors, scores, "vote", zero_votes_first=False)


def _svc(svc: Any, storage: Storage) -> Description:
    counts, name = svc._n_support, kind_of(svc)
    if len(counts) != len(svc.classes_):
        raise UnsupportedError(
            f"this {name} has a class with zero weight, so scikit-learn mislabels its "
            "predictions; refit it without that class's samples"
        )
    if svc.break_ties and svc.decision_function_shape == "ovo":
        raise UnsupportedError(f"{name} cannot predict with break_ties and the shape 'ovo'")
    # These have LIBSVM's signs. The public ones are negated when there are two classes.
    weights, biases = dense(svc._dual_coef_), svc._intercept_
    rows = np.split(np.arange(counts.sum(), dtype=np.uint32), np.cumsum(counts)[:-1])
    scores = []
    for (a, b), bias in zip(combinations(range(len(counts)), 2), biases, strict=True):
        terms = np.concatenate([weights[b - 1, rows[a]], weights[a, rows[b]]])
        used = terms != 0
        scores.append(Score(np.concatenate([rows[a], rows[b]])[used], terms[used], float(bias)))
    cost = float(svc.C) if name == "SVC" else None
    trained = Trained(cost, svc.class_weight_.tolist(), float(svc.tol))
    description = replace(_libsvm(svc, svc.classes_, scores), trained=trained)
    if len(counts) == 2 and hasattr(svc, "predict_proba") and svc._probA.size:
        platt = Calibration("coupled", svc._probA.tolist(), svc._probB.tolist())
        return replace(description, labelling=Labelling(calibration=platt))
    if svc.break_ties and len(counts) > 2:
        # This vote is counted in Python, where only a negative score is for the second class.
        return replace(description, rule="vote-then-scores", zero_votes_first=True)
    return description


def _only_score(weights: Floats, bias: float) -> list[Score]:
    return [Score(np.arange(len(weights), dtype=np.uint32), weights, float(bias))]


def _one_class(svm: Any, storage: Storage) -> Description:
    scores = _only_score(dense(svm._dual_coef_)[0], svm._intercept_[0])
    return _libsvm(svm, np.array([1, -1], dtype=np.intp), scores)


def _svr(svr: Any, storage: Storage) -> Description:
    scores = _only_score(dense(svr._dual_coef_).ravel(), svr._intercept_[0])
    return replace(_libsvm(svr, _NO_CLASSES, scores), rule="regression")


def _regressor(kernel: Kernel, vectors: Matrix, scores: list[Score]) -> Description:
    chain = Chain.identity(vectors.shape[1], Storage())
    return Description(chain, kernel, _NO_CLASSES, canonical(vectors), scores, "regression", False)


def _linear_svr(svr: Any, storage: Storage) -> Description:
    if storage.is_single and svr.coef_.dtype != np.float64:
        raise UnsupportedError(f"a {kind_of(svr)} whose coef_ is not float64 needs float64 X")
    scores = _only_score(np.ones(1), floats(svr.intercept_).item())
    return _regressor(Kernel("linear"), dense(svr.coef_).reshape(1, -1), scores)


def _kernel_ridge(ridge: Any, storage: Storage) -> Description:
    vectors = ridge.X_fit_
    parameters = {"gamma": ridge.gamma, "coef0": ridge.coef0, "degree": ridge.degree}
    kernel = pairwise_kernel(ridge, vectors, parameters, storage)
    if ridge.dual_coef_.size != vectors.shape[0]:
        raise UnsupportedError("KernelRidge with several targets cannot be verified")
    scores = _only_score(floats(ridge.dual_coef_).ravel(), 0.0)
    return replace(_regressor(kernel, vectors, scores), expands_distances=kernel.name == "rbf")


def _transformed_target(wrapper: Any, storage: Storage) -> Description:
    description = describe(wrapper.regressor_, storage)
    if description.rule != "regression":
        raise UnsupportedError("TransformedTargetRegressor over a classifier cannot be verified")
    return replace(description, output=description.output + describe_inverse(wrapper.transformer_))


def _linear(svc: Any, storage: Storage) -> Description:
    if storage.is_single and svc.coef_.dtype != np.float64:
        raise UnsupportedError(f"a {kind_of(svc)} whose coef_ is not float64 needs float64 X")
    weights = canonical(svc.coef_)
    # With no intercept, `intercept_` is a scalar.
    biases = floats(svc.intercept_) * np.ones(weights.shape[0])
    rows = np.arange(len(biases), dtype=np.uint32)
    scores = [Score(rows[[row]], np.ones(1), float(biases[row])) for row in rows]
    chain = Chain.identity(weights.shape[1], Storage())
    description = Description(
        chain, Kernel("linear"), svc.classes_, weights, scores, "argmax", True
    )
    if len(scores) == 1:
        return replace(description, rule="vote", scores=[scores[0].negated()])
    return description


def _ensemble(ensemble: Any, storage: Storage, rule: Rule) -> Description:
    """The binary members as one model, with each one's score for its first class."""
    members = [describe(member, storage) for member in ensemble.estimators_]
    first, name = members[0], kind_of(ensemble)
    parts = (
        part for member in ensemble.estimators_ for part in [member, *member.get_params().values()]
    )
    if any(kind_of(part) == "OneVsOneClassifier" for part in parts):
        raise UnsupportedError(f"{name} over OneVsOneClassifier cannot be verified")
    for member in members:
        if member.classes.tolist() != [0, 1] or member.labelling.rule != "vote":
            raise UnsupportedError(f"{name} over anything but binary SVMs cannot be verified")
        if not member.chain.same_as(first.chain):
            raise UnsupportedError(
                f"{name} whose members transform samples differently cannot be verified; "
                f"put the transformers before the {name}"
            )
        kernel = member.kernel
        if rule != "argmax":
            kernel = kernel._replace(gamma=first.kernel.gamma)
        if (kernel, member.zero_votes_first) != (first.kernel, first.zero_votes_first):
            raise UnsupportedError(f"{name} whose members' kernels differ cannot be verified")
    vectors, scores = pool_vectors(members)
    gammas = [member.kernel.gamma for member in members]
    return replace(
        first,
        classes=ensemble.classes_,
        vectors=vectors,
        scores=scores,
        rule=rule,
        expands_distances=any(member.expands_distances for member in members),
        gammas=gammas if len(set(gammas)) > 1 else [],
        labelling=Labelling(),
        trained=None,
    )


def _one_vs_rest(ensemble: Any, storage: Storage) -> Description:
    if ensemble.multilabel_:
        raise UnsupportedError("a multilabel OneVsRestClassifier cannot be verified")
    if len(ensemble.estimators_) == 1:
        # It asks for a score above zero, whatever its member would predict at zero.
        return replace(_ensemble(ensemble, storage, "vote"), zero_votes_first=True)
    description = _ensemble(ensemble, storage, "argmax")
    # Older versions give a tie to the last class.
    order = slice(None, None, -1 if is_before(1, 8) else 1)
    scores = [score.negated() for score in description.scores]
    return replace(description, classes=description.classes[order], scores=scores[order])


def _one_vs_one(ensemble: Any, storage: Storage) -> Description:
    rule: Rule = "vote-then-scores" if len(ensemble.estimators_) > 1 else "vote"
    return replace(_ensemble(ensemble, storage, rule), has_plain_score=False)


def _behind(transformers: list[Any], last: Any, inputs: int, storage: Storage) -> Description:
    transformers = [step for step in transformers if not is_skipped(step)]
    nystroem = (
        transformers.pop() if transformers and kind_of(transformers[-1]) == "Nystroem" else None
    )
    chain = Chain.identity(inputs, storage)
    with Refusals() as refusals:
        with refusals.noting():
            chain = describe_steps(transformers, inputs, storage)
        description = describe(last, chain.output if nystroem is None else Storage())
    if nystroem is not None:
        description = behind_nystroem(nystroem, description, chain.output)
    return replace(description, chain=chain.then(description.chain, kind_of(last)))


def _pipeline(pipeline: Any, storage: Storage) -> Description:
    *transformers, last = steps_of(pipeline)
    first = first_part(pipeline)
    if is_skipped(last) or first is None:
        raise UnsupportedError("a Pipeline that does not end in an SVM cannot be verified")
    return _behind(transformers, last, first.n_features_in_, storage)


def _search(search: Any, storage: Storage) -> Description:
    if not search.refit:
        raise UnsupportedError(f"{kind_of(search)} with refit=False has no estimator to verify")
    return describe(search.best_estimator_, storage)


def _elimination(rfe: Any, storage: Storage) -> Description:
    return _behind([rfe], rfe.estimator_, rfe.n_features_in_, storage)


def _frozen(frozen: Any, storage: Storage) -> Description:
    return describe(frozen.estimator, storage)


def _wrapper(wrapper: Any, storage: Storage) -> Description:
    return describe_wrapper(wrapper, storage, describe)


_READERS: dict[str, Callable[[Any, Storage], Description]] = {
    "SVC": _svc,
    "NuSVC": _svc,
    "LinearSVC": _linear,
    "OneClassSVM": _one_class,
    "SVR": _svr,
    "NuSVR": _svr,
    "SGDClassifier": _linear,
    "LinearSVR": _linear_svr,
    "SGDRegressor": _linear_svr,
    "KernelRidge": _kernel_ridge,
    "TransformedTargetRegressor": _transformed_target,
    "OneVsRestClassifier": _one_vs_rest,
    "OneVsOneClassifier": _one_vs_one,
    "Pipeline": _pipeline,
    **dict.fromkeys(SEARCHES, _search),
    "RFE": _elimination,
    "RFECV": _elimination,
    "FrozenEstimator": _frozen,
    **dict.fromkeys(WRAPPERS, _wrapper),
}
