"""`python -m svmcert export`: from an estimator that joblib, pickle or skops saved to a model file."""

import argparse
import io
import sys
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ._errors import MismatchError
from ._estimators import first_part
from ._export import write
from ._kinds import kind_of
from ._model import EstimatorModel
from ._text import refuse_text

_BAD_INPUT = 2
# The first bytes of the compressions that joblib cannot undo by itself.
_CODECS = {b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4"}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m svmcert export",
        description="Converts a saved scikit-learn estimator to a model file, which every svmcert "
        "command reads. Loading the estimator runs any code in its file, so convert only files "
        "that you trust.",
    )
    parser.add_argument("saved", type=Path, help="a joblib, pickle or skops file")
    parser.add_argument("model", type=Path, help="the model file to write")
    parser.add_argument("--float32", action="store_true", help="you predict on float32 numbers")
    parser.add_argument("--sparse", action="store_true", help="you predict on sparse matrices")
    return parser.parse_args(sys.argv[2:])


def _load(contents: bytes) -> Any:
    import joblib

    if codec := _CODECS.get(contents[:4]):
        import pyarrow

        contents = pyarrow.input_stream(pyarrow.py_buffer(contents), compression=codec).read()
    if contents.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            if "schema.json" in archive.namelist():
                return _load_skops(contents)
            if len(names := [own for own in archive.namelist() if not own.endswith("/")]) != 1:
                raise ValueError(f"it is a zip of {len(names)} files, and not of one")
            contents = archive.read(names[0])
    return joblib.load(io.BytesIO(contents))


def _load_skops(contents: bytes) -> Any:
    try:
        from skops.io import get_untrusted_types, loads
    except ImportError:
        raise ValueError("it is a skops file, which needs `pip install skops`") from None
    return loads(contents, trusted=get_untrusted_types(data=contents))


def _convert(saved: Path, target: Path, is_single: bool, is_sparse: bool) -> None:
    contents = saved.read_bytes()
    if target.exists() and target.samefile(saved):
        raise ValueError(f"the model file would replace {saved}; give it another name")
    _say(f"note: loading {saved} runs any code in it, as loading any pickle does")
    try:
        estimator = _load(contents)
    except Exception as error:  # noqa: BLE001, since unpickling can raise anything
        raise ValueError(
            f"cannot load {saved} as a joblib, pickle or skops file ({type(error).__name__}: "
            f"{error}). If it is one, run this with the packages and versions that saved it"
        ) from None
    if not hasattr(estimator, "get_params"):
        raise ValueError(
            f"{saved} holds a {type(estimator).__name__}, and not an estimator; save the model, in "
            "a Pipeline with any scaler, by itself"
        )
    refuse_text(estimator)
    features = getattr(first_part(estimator), "n_features_in_", 1)
    example = np.zeros((1, features), np.float32 if is_single else np.float64)
    write(EstimatorModel(estimator, sparse.csr_array(example) if is_sparse else example), target)
    _say(f"wrote {kind_of(estimator)} with {features} features to {target}")


def _say(text: str) -> None:
    """Prints a message, which may quote a file, without its control characters."""
    plain = (own if own.isprintable() or own == "\n" else ascii(own)[1:-1] for own in text)
    print("".join(plain), file=sys.stderr)


def main() -> int:
    arguments = _arguments()
    warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
    try:
        _convert(arguments.saved, arguments.model, arguments.float32, arguments.sparse)
    except (OSError, ValueError, MismatchError) as error:
        _say(f"error: {error}")
        return _BAD_INPUT
    except (AttributeError, TypeError) as error:
        _say(f"error: {error}. Run this with the scikit-learn that fitted the estimator")
        return _BAD_INPUT
    return 0
