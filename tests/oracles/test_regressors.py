"""svmcert against each regressor's own runtime. SVMCERT is the path of the binary."""

import itertools
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from regressors import REGRESSORS, Regressor
from runtimes import Points, draw, run

RADII = [0.0, 0.02, 0.3]


@pytest.fixture(scope="module", params=REGRESSORS)
def trained(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Regressor:
    return REGRESSORS[request.param](tmp_path_factory.mktemp(request.param))


def svmcert(
    command: str, trained: Regressor, points: Points, folder: Path, *options: object
) -> str:
    np.save(folder / "points.npy", points)
    scale = ["--scale", trained.scale] if trained.scale else []
    inputs = [trained.model, "--data", folder / "points.npy", *scale]
    return run(os.environ["SVMCERT"], command, *inputs, *options)


def test_outputs_match(trained: Regressor, tmp_path: Path) -> None:
    points = draw(1, 2000)[0]
    ours = np.array(svmcert("predict", trained, points, tmp_path).split(), dtype=float)
    np.testing.assert_allclose(ours, trained.predict(points), rtol=0, atol=trained.precision)


@pytest.mark.parametrize(("moving", "steps"), [(1, 201), (2, 21), (3, 9), (4, 4)])
def test_no_output_on_a_grid_leaves_its_range(
    trained: Regressor, moving: int, steps: int, tmp_path: Path
) -> None:
    points, radii = draw(2, 8)[0], np.arange(4) < moving
    np.savetxt(tmp_path / "radii", radii)
    options = ["--eps", ",".join(map(str, RADII)), "--feature-radii", tmp_path / "radii"]
    svmcert("bounds", trained, points, tmp_path, *options, "--out", tmp_path / "run")
    rows = pd.read_csv(tmp_path / "run/bounds.csv", converters={"lower": float, "upper": float})
    ends = np.load(tmp_path / "run/points.npy").reshape(len(rows), 2, 4)
    centres, eps = points[rows["sample"]][:, None], rows.eps.to_numpy()[:, None, None]
    assert (np.abs(ends - centres) <= eps * radii).all()

    axes = [np.linspace(-1, 1, steps) if moves else [0.0] for moves in radii]
    grid = centres + eps * np.array(list(itertools.product(*axes))) * (1 - 1e-12)
    outputs = trained.predict(np.hstack([ends, grid]).reshape(-1, 4)).reshape(len(rows), -1)
    assert (rows.lower <= outputs.min(axis=1)).all() and (outputs.max(axis=1) <= rows.upper).all()
    np.testing.assert_allclose(
        outputs[:, :2], rows[["least", "greatest"]], rtol=0, atol=trained.precision
    )
    assert set(rows.reason.dropna()) <= {"rounding"}


def test_nothing_at_the_limit_is_robust(trained: Regressor, tmp_path: Path) -> None:
    """Each limit is a hair inside what the runtime itself gives at a point of the region."""
    point = draw(3, 1)[0]
    svmcert("bounds", trained, point, tmp_path, "--eps", 0.1, "--out", tmp_path / "run")
    own, least, greatest = trained.predict(np.vstack([point, np.load(tmp_path / "run/points.npy")]))
    limits = [
        ("--threshold", np.nextafter(least, own)),
        ("--threshold", np.nextafter(greatest, own)),
    ]
    if greatest > least:
        limits.append(("--within", np.nextafter(max(greatest - own, own - least), 0)))
    for at, limit in enumerate(limits):
        svmcert(
            "verify", trained, point, tmp_path, "--eps", 0.1, *limit, "--out", tmp_path / str(at)
        )
        assert pd.read_csv(tmp_path / f"{at}/results.csv").verdict[0] != "robust"


@pytest.mark.parametrize(
    ("shifts", "arguments"), [((1.7e9, 0), "TRUE"), ((0, 1.7e12), "TRUE"), ((0, 0), "FALSE")]
)
def test_ranges_cover_the_digits_that_r_leaves_out(
    shifts: tuple[float, float], arguments: str, tmp_path: Path
) -> None:
    """Its scale files lose digits of a large centre, and an unscaled model needs no such file."""
    code = f"""
        library(e1071); setwd('{tmp_path}'); set.seed(1)
        z <- matrix(rnorm(60), 30); x <- z + {shifts[0]}; y <- sin(z[, 1]) + {shifts[1]}
        m <- svm(x, y, scale = {arguments}); write.svm(m, 'model', 'model.scale', 'model.yscale')
        cat(sprintf('%.17g', t(cbind(predict(m, x), x))))
    """
    table = np.array(run("Rscript", "-e", code.strip().replace("\n", ";")).split(), float).reshape(
        30, 3
    )
    trained = Regressor(
        tmp_path / "model", np.sum, tmp_path / "model.scale" if any(shifts) else None, 0
    )
    svmcert("bounds", trained, table[:, 1:], tmp_path, "--eps", 0, "--out", tmp_path / "run")
    rows = pd.read_csv(tmp_path / "run/bounds.csv", converters={"lower": float, "upper": float})
    assert ((rows.lower <= table[:, 0]) & (table[:, 0] <= rows.upper)).all()
    assert (rows.upper - rows.lower).max() < 0.1
