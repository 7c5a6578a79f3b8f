"""Why an estimator was refused."""

from collections.abc import Sequence


class UnsupportedError(ValueError):
    """The estimator has a part that svmcert cannot describe exactly."""


class MismatchError(RuntimeError):
    """The estimator's own `predict` disagrees with svmcert's description of it."""


class HypothesisError(ValueError):
    """The fitted solution is not differentiable. `rows` are the training rows at fault, if any."""

    def __init__(self, message: str, rows: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.rows = list(rows)
