"""Proves whether a scikit-learn SVM's predictions survive every perturbation within a radius.

    report = svmcert.verify(estimator, X, y, eps=[0.05, 0.1])
    report = svmcert.verify(pipeline, frame, y, vary={"income": "5%", "sex": "any"})

`help(svmcert.verify)` lists the options.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._core import VERSION

if TYPE_CHECKING:
    from ._api import bounds, radius, verify
    from ._check import CheckReport, check
    from ._errors import HypothesisError, MismatchError, UnsupportedError
    from ._export import export
    from ._options import Options
    from ._reports import BoundsReport, RadiusReport, Report
    from ._scoring import scorer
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
    "scorer",
    "sensitivity",
    "verify",
]
_MODULES = [
    "_errors",
    "_options",
    "_reports",
    "_api",
    "_export",
    "_check",
    "_scoring",
    "_sensitivity",
]

if not TYPE_CHECKING:
    # The names are imported on first use, so that the `svmcert` command does not wait for SciPy.
    def __getattr__(name: str) -> Any:
        for module in _MODULES if name in __all__ else []:
            if hasattr(home := import_module(f".{module}", __name__), name):
                return globals().setdefault(name, getattr(home, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
