"""Writing an estimator as a model file."""

import os
import secrets
from pathlib import Path
from typing import Any

from ._model import EstimatorModel
from ._samples import Samples
from ._table import made_up
from ._text import refuse_text


def export(estimator: Any, path: str | os.PathLike[str], X: Any = None) -> None:
    """Writes the estimator as a model file for the command line.

    The model is first checked against the estimator's `predict`: on some of X if that is given,
    and else on points between its support vectors.
    """
    refuse_text(estimator)
    write(EstimatorModel(estimator, X), Path(path), X)


def write(model: EstimatorModel, target: Path, X: Any = None) -> None:
    # This is first, since reading X adds its unknown categories to the fields.
    fields = model.stored_fields(model.names or [""] * model.features) if model.fields else []
    contents = model.compiled.export(model.names, fields, model.has_probabilities, model.trained)
    if not model.is_regressor:
        model.ask(None, None)
    if X is not None:
        Samples(X, model, skip_incomplete=True).check()
    elif len(probes := model.probes()):
        table = made_up(probes, model.fields, model.names) if model.has_categories else None
        model.check(probes, "test points", table)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("xb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        draft.unlink(missing_ok=True)
