"""Proves whether a scikit-learn SVM's predictions survive every perturbation within a radius.

    report = svmcert.verify(estimator, X, y, eps=[0.05, 0.1])

A call reads the estimator as a description (`_estimators`, `_transformers`, `_chain`), compiles it
and checks it against `predict` (`_model`, `_precision`), reads X and the region (`_samples`,
`_region`), runs the Rust engine (`_core`), and wraps what that finds (`_reports`).
"""

from ._api import Options, bounds, export, radius, verify
from ._check import CheckReport, check
from ._core import VERSION
from ._errors import HypothesisError, MismatchError, UnsupportedError
from ._reports import BoundsReport, RadiusReport, Report
from ._sensitivity import Sensitivity, sensitivity

__version__ = VERSION
__all__ = [
    "BoundsReport",
    "CheckReport",
    "HypothesisError",
    "MismatchError",
    "Options",
    "RadiusReport",
    "Report",
    "Sensitivity",
    "UnsupportedError",
    "bounds",
    "check",
    "export",
    "radius",
    "sensitivity",
    "verify",
]
