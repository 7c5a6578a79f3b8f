"""Wrappers that take a two-class label from a calibrated or a thresholded score."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ._chain import Chain, Storage
from ._description import Calibration, Description, Labelling
from ._errors import Refusals, UnsupportedError
from ._kinds import kind_of

Describe = Callable[[Any, Storage], Description]

THRESHOLDERS = ["FixedThresholdClassifier", "TunedThresholdClassifierCV"]
WRAPPERS = ["CalibratedClassifierCV", *THRESHOLDERS]


def wrapped(wrapper: Any) -> Any:
    """The fitted estimator that a wrapper hands its samples to, or the first of several."""
    if kind_of(wrapper) not in THRESHOLDERS:
        members = getattr(wrapper, "calibrated_classifiers_", None)
        return members[0].estimator if members else None
    return getattr(wrapper, "estimator_", wrapper.estimator)


def describe_wrapper(wrapper: Any, storage: Storage, describe: Describe) -> Description:
    name, inner = kind_of(wrapper), wrapped(wrapper)
    with Refusals() as refusals:
        with refusals.noting():
            description = describe(inner, storage)
        if len(getattr(inner, "classes_", ())) != 2 or len(wrapper.classes_) != 2:
            raise UnsupportedError(
                f"{name} cannot be verified unless it has two classes, since it normalises the "
                "probabilities of many; verify the SVM's own predict"
            )
    if not description.has_plain_score:
        raise UnsupportedError(
            f"{name} over OneVsOneClassifier cannot be verified; with two classes, use the SVM alone"
        )
    if name in THRESHOLDERS:
        labelling = _threshold(wrapper, description)
        return replace(description, classes=wrapper.classes_, labelling=labelling)

    def calibrated(member: Any, own: Description) -> Description:
        labelling = Labelling("most-probable", calibration=_calibration(member))
        return replace(own, classes=wrapper.classes_, labelling=labelling)

    first, *others = wrapper.calibrated_classifiers_
    members = [calibrated(first, description)]
    members += [calibrated(member, describe(member.estimator, storage)) for member in others]
    if not others:
        return members[0]
    chain = Chain.identity(description.chain.inputs, storage)
    return replace(members[0], chain=chain, labelling=Labelling("most-probable"), members=members)


def _calibration(member: Any) -> Calibration:
    (fitted,) = member.calibrators
    if not hasattr(member.estimator, "decision_function"):
        raise UnsupportedError("a calibration of probabilities cannot be verified; calibrate once")
    kind = kind_of(fitted)
    if kind == "_SigmoidCalibration":
        return Calibration("sigmoid", [float(fitted.a_)], [float(fitted.b_)])
    if kind == "_TemperatureScaling":
        return Calibration("sigmoid", [-2 * float(fitted.beta_)], [0.0])
    if kind == "IsotonicRegression":
        scores, values = fitted.X_thresholds_, fitted.y_thresholds_
        if scores.dtype == values.dtype == np.float64 and fitted.out_of_bounds == "clip":
            return Calibration("isotonic", scores.tolist(), values.tolist())
    raise UnsupportedError(
        f"this {member.method} calibration cannot be verified; refit it on float64 X, or with "
        'method="sigmoid"'
    )


def _threshold(wrapper: Any, description: Description) -> Labelling:
    method, calibration = wrapper.response_method, description.labelling.calibration
    has_probabilities = hasattr(wrapped(wrapper), "predict_proba")
    is_score = method == "decision_function" or (method == "auto" and not has_probabilities)
    if not is_score and calibration is None and not description.members:
        raise UnsupportedError(
            f"{kind_of(wrapper)} on these probabilities cannot be verified; take them from "
            'CalibratedClassifierCV, or use response_method="decision_function"'
        )
    if kind_of(wrapper) == "TunedThresholdClassifierCV":
        label, threshold = wrapper._curve_scorer._get_pos_label(), wrapper.best_threshold_
    else:
        label, threshold = wrapper.pos_label, wrapper.threshold
    if threshold == "auto":
        threshold = 0.0 if is_score else 0.5
    positive = 1 if label is None else wrapper.classes_.tolist().index(label)
    return Labelling(
        "score" if is_score else "probability", positive, float(threshold), calibration
    )
