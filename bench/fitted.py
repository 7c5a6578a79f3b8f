"""Models that scikit-learn fits to real data, kept between runs.

Needs the Python package, rdata, onnxruntime, tokenizers and huggingface_hub, and Debian's
dataset-fashion-mnist, r-cran-mlbench, r-cran-kernlab and fortunes.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import fashion
import joblib
import numpy as np
import onnxruntime
import saver
import svmcert
from huggingface_hub import hf_hub_download
from open_samples import fortunes, fortunes_tfidf, from_r
from processes import Word
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize, scale
from sklearn.svm import SVC
from tokenizers import Tokenizer, Truncation

ROOT = Path("/")
FOLDER = Path(__file__).resolve().parent.parent / "target/fitted"
MEMORY = joblib.Memory(FOLDER, verbose=0)
ENCODER = "Xenova/all-MiniLM-L6-v2"


@MEMORY.cache  # type: ignore[untyped-decorator]
def embeddings() -> tuple[Any, Any]:
    """all-MiniLM-L6-v2's unit vectors for 3,500 fortunes."""
    texts, labels = fortunes(ROOT)
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=48)
    encoder = tokenizer.compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"), options)

    def embed(text: str) -> Any:
        ids = np.array([encoder.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        return session.run(None, feed)[0][0].mean(axis=0)

    chosen = np.random.default_rng(0).permutation(len(texts))[:3500]
    return normalize(np.array([embed(texts[i]) for i in chosen], float)), labels[chosen]


def _cancer() -> tuple[Any, Any]:
    x, y = datasets.load_breast_cancer(return_X_y=True)
    return scale(x), y


def _garments(*classes: int) -> Callable[[], tuple[Any, Any]]:
    return partial(fashion.images, "train", classes)


# The data, how many rows are fitted, and the estimator.
RECIPES: dict[str, tuple[Callable[[], tuple[Any, Any]], int, Any]] = {
    "pullovers and coats": (_garments(2, 4), 4000, SVC(gamma=0.03, C=10)),
    "sandals and sneakers, sigmoid": (
        _garments(5, 7),
        4000,
        SVC(kernel="sigmoid", gamma=0.01, coef0=-1, C=10),
    ),
    "three garments, PCA": (
        _garments(0, 3, 6),
        4500,
        make_pipeline(PCA(50, random_state=0), SVC(C=10)),
    ),
    "embeddings": (embeddings, 3000, SVC(C=3)),
    "TF-IDF": (partial(fortunes_tfidf, ROOT), 4000, SVC(gamma=1, C=10)),
    "breast cancer": (_cancer, 269, SVC(C=10)),
    "vehicle": (
        partial(from_r, ROOT, "mlbench", "Vehicle", "Class"),
        546,
        SVC(kernel="poly", coef0=1, C=10),
    ),
    "satellite": (partial(from_r, ROOT, "mlbench", "Satellite", "classes"), 3000, SVC(C=10)),
    "spam": (partial(from_r, ROOT, "kernlab", "spam", "type"), 3000, SVC(C=10)),
}


@MEMORY.cache  # type: ignore[untyped-decorator]
def fitted(name: str) -> tuple[Any, Any, Any]:
    """The estimator, and 300 samples that it has not seen, with their labels."""
    load, size, estimator = RECIPES[name]
    x, y = load()
    order = np.random.default_rng(0).permutation(len(y))
    train, test = order[:size], order[size : size + 300]
    return estimator.fit(x[train], y[train]), x[test], y[test]


def files(name: str) -> list[Word]:
    """The model and its samples, as arguments for the command line."""
    (estimator, x, y), model, data = (
        fitted(name),
        FOLDER / f"{name}.svmcert",
        FOLDER / f"{name}.txt",
    )
    if not model.exists():
        if isinstance(x, np.ndarray):
            saver.write_samples(data, x, y)
        else:
            datasets.dump_svmlight_file(x, y, str(data), zero_based=False)
        svmcert.export(estimator, model, x)
    indexed: list[Word] = [] if isinstance(x, np.ndarray) else ["--index-base", 1]
    return [model, "--data", data, *indexed]
