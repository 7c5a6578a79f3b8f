"""Regressors of every kind, trained by the real tools, each with a way to ask its own runtime."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from runtimes import Points, draw, run, write_sparse
from skl2onnx import to_onnx
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, LinearSVR, NuSVR


@dataclass
class Regressor:
    model: Path
    predict: Callable[[Points], Points]
    scale: Path | None = None
    precision: float = 1e-11
    """How near to the runtime's predictions those from the files must be."""


def targets(points: Points) -> Points:
    """Far from 0 and from a spread of 1, so that forgetting to unscale them shows."""
    a, b, c, d = points.T
    return np.round(100 + 8 * np.sin(a) + 3 * b + a * d - 2 * c, 2)


def training() -> tuple[Points, Points]:
    points = draw(0, 40)[0]
    return points, targets(points)


def libsvm(tool: str, options: str, folder: Path, scaling: str | None = None) -> Regressor:
    """LIBSVM or LIBLINEAR, perhaps behind svm-scale."""
    model, scale, data = folder / "model", folder / "model.scale", folder / "data.svm"
    write_sparse(data, *training())
    if scaling is not None:
        data.write_text(run("svm-scale", *scaling.split(), "-s", scale, data))
    run(f"{tool}-train", *options.split(), data, model)

    def predict(points: Points) -> Points:
        write_sparse(data, points, np.zeros(len(points)))
        if scaling is not None:
            data.write_text(run("svm-scale", "-r", scale, data))
        run(f"{tool}-predict", data, model, folder / "outputs")
        outputs = np.loadtxt(folder / "outputs", ndmin=1)
        if "-y" not in (scaling or ""):
            return outputs
        lower, upper, least, greatest = map(float, scale.read_text().split()[1:5])
        return (outputs - lower) * (greatest - least) / (upper - lower) + least

    return Regressor(model, predict, None if scaling is None else scale)


def e1071(arguments: str, folder: Path) -> Regressor:
    """The runtime is R's own `predict`, on the object that the files were written from."""

    def in_r(points: Points, code: str) -> str:
        np.savetxt(folder / "x", points, fmt="%.17g")
        start = f"library(e1071); setwd('{folder}'); x <- as.matrix(read.table('x'));"
        return run("Rscript", "-e", start + code)

    def predict(points: Points) -> Points:
        printed = in_r(points, "cat(sprintf('%.17g', predict(readRDS('object'), x)))")
        return np.array(printed.split(), dtype=float)

    points, y = training()
    np.savetxt(folder / "y", y)
    in_r(
        points,
        f"m <- svm(x, scan('y'), {arguments}); saveRDS(m, 'object');"
        "write.svm(m, 'model', 'model.scale', 'model.yscale')",
    )
    return Regressor(folder / "model", predict, folder / "model.scale", 1e-5)


def onnx(
    steps: list[Any], folder: Path, dtype: type = np.float32, unscale: bool = False
) -> Regressor:
    """With `unscale`, it is trained on scaled targets, and two more nodes undo that."""
    points, y = training()
    x: Any = points.astype(dtype)
    graph = to_onnx(make_pipeline(*steps).fit(x, (y - 100) / 7 if unscale else y), x[:1])
    if unscale:
        last = graph.graph.output[0]
        for operator, operand in [("Mul", 7), ("Add", 100)]:
            name = f"after {operator}"
            graph.graph.initializer.append(
                numpy_helper.from_array(np.array([operand], dtype), operator)
            )
            graph.graph.node.append(helper.make_node(operator, [last.name, operator], [name]))
            last.name = name
    model = folder / "model"
    model.write_bytes(graph.SerializeToString())

    def predict(points: Points) -> Points:
        outputs = onnxruntime.InferenceSession(model).run(None, {"X": points.astype(dtype)})
        return np.array(outputs[0], dtype=float).ravel()

    return Regressor(model, predict, precision=1e-3 if dtype is np.float32 else 1e-11)


REGRESSORS: dict[str, Callable[[Path], Regressor]] = {
    "epsilon-svr": partial(libsvm, "svm", "-s 3 -c 20 -g 0.1 -b 1"),
    "nu-svr": partial(libsvm, "svm", "-s 4 -t 1 -d 2 -r 1 -g 0.1"),
    "constant-svr": partial(libsvm, "svm", "-s 3 -p 1000"),
    "scaled-svr": partial(libsvm, "svm", "-s 3 -c 50", scaling=""),
    "scaled-targets": partial(libsvm, "svm", "-s 3 -c 5 -p 0.01", scaling="-y -1 1"),
    "liblinear": partial(libsvm, "liblinear", "-s 11 -B 2 -c 10"),
    "liblinear-dual": partial(libsvm, "liblinear", "-s 12 -B 1"),
    "liblinear-scaled": partial(libsvm, "liblinear", "-s 13", scaling="-l 0 -y 0 1"),
    "e1071": partial(e1071, "cost = 4"),
    "e1071-linear": partial(e1071, "type = 'nu-regression', kernel = 'linear'"),
    "e1071-unscaled": partial(e1071, "scale = FALSE, cost = 10, gamma = 0.1"),
    "onnx-rbf": partial(onnx, [StandardScaler(), SVR(C=10)]),
    "onnx-polynomial": partial(onnx, [PCA(3), NuSVR(kernel="poly", coef0=1)]),
    "onnx-sigmoid": partial(onnx, [SVR(kernel="sigmoid", gamma=0.02, C=5)]),
    "onnx-unscaled": partial(onnx, [StandardScaler(), SVR()], unscale=True),
    "onnx-linear": partial(onnx, [StandardScaler(), LinearSVR(C=10, random_state=0)]),
    "onnx-double": partial(onnx, [LinearSVR(random_state=0)], dtype=np.float64, unscale=True),
}
