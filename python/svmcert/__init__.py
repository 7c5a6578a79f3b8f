"""Proves whether a scikit-learn SVM's predictions survive every perturbation within a radius."""

from ._api import Options, export, radius, verify
from ._core import VERSION
from ._errors import HypothesisError, MismatchError, UnsupportedError
from ._reports import RadiusReport, Report
from ._sensitivity import Sensitivity, sensitivity

__version__ = VERSION
__all__ = [
    "HypothesisError",
    "MismatchError",
    "Options",
    "RadiusReport",
    "Report",
    "Sensitivity",
    "UnsupportedError",
    "export",
    "radius",
    "sensitivity",
    "verify",
]
