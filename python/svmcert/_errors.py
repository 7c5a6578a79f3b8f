"""Why an estimator was refused."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from typing_extensions import Self


class UnsupportedError(ValueError):
    """The estimator has a part that svmcert cannot describe exactly. `problems` lists every one."""

    def __init__(self, *problems: str, notes: Sequence[str] = ()) -> None:
        self.problems, self.notes = list(dict.fromkeys(problems)), list(dict.fromkeys(notes))
        lines = self.problems
        if len(lines) > 1:
            lines = [f"{len(lines)} parts cannot be verified:", *(f"- {line}" for line in lines)]
        super().__init__("\n".join([*lines, *self.notes]))


class Refusals:
    """Collects the refusals of several parts, and raises them as one when its block ends."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self._notes: list[str] = []

    @contextmanager
    def noting(self, way_out: str = "") -> Iterator[None]:
        """Goes on after a refusal. One with no way out, after a semicolon, gets this one."""
        try:
            yield
        except UnsupportedError as error:
            ending = f"; {way_out}" if way_out else ""
            self.problems += [line if "; " in line else line + ending for line in error.problems]
            self._notes += error.notes
        except ValueError:
            # Behind a refused part, even the number of features is unknown.
            if not self.problems:
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, UnsupportedError):
            self.problems += error.problems
            self._notes += error.notes
        elif error is not None:
            return
        if self.problems:
            raise UnsupportedError(*self.problems, notes=self._notes) from None


class MismatchError(RuntimeError):
    """The estimator's own `predict` disagrees with svmcert's description of it."""


class HypothesisError(ValueError):
    """The fitted solution is not differentiable. `rows` are the training rows at fault, if any."""

    def __init__(self, message: str, rows: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.rows = list(rows)
