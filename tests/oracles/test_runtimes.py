"""svmcert against each model's own runtime. SVMCERT is the path of the binary."""

import itertools
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from runtimes import KINDS, NAMES, Points, Trained, draw, run
from skl2onnx import to_onnx
from sklearn.svm import SVC

RADII = [0.02, 0.2]
CORNERS = np.array(list(itertools.product([-1.0, 1.0], repeat=len(NAMES))))


@pytest.fixture(scope="module", params=KINDS)
def trained(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Trained:
    return KINDS[request.param](tmp_path_factory.mktemp(request.param))


def svmcert(command: str, trained: Trained, points: Points, folder: Path, *options: object) -> str:
    np.save(folder / "points.npy", points)
    scale = ["--scale", trained.scale] if trained.scale else []
    inputs = [trained.model, "--data", folder / "points.npy", *scale]
    return run(os.environ["SVMCERT"], command, *inputs, *options)


def test_labels_match(trained: Trained, tmp_path: Path) -> None:
    points = draw(1, 2000)[0]
    expected = trained.predict(points)
    assert len(set(expected)) > 1
    assert svmcert("predict", trained, points, tmp_path).split() == expected


def test_verdicts_hold(trained: Trained, tmp_path: Path) -> None:
    points = draw(2, 40)[0]
    radii = ",".join(map(str, RADII))
    svmcert("verify", trained, points, tmp_path, "--eps", radii, "--out", tmp_path / "run")
    rows = pd.read_csv(tmp_path / "run/results.csv", dtype={"predicted": str})
    vulnerable, robust = rows[rows.verdict == "vulnerable"], rows[rows.verdict == "robust"]
    assert len(vulnerable) > 0 and len(robust) > 0

    found = np.load(tmp_path / "run/counterexamples.npy")[vulnerable.counterexample.astype(int)]
    distances = np.abs(found - points[vulnerable["sample"]]).max(axis=1)
    assert (distances <= vulnerable.eps).all()
    assert (np.array(trained.predict(found)) != vulnerable.predicted.to_numpy()).all()

    # Every corner, then random points on the faces and inside.
    inside = np.random.default_rng(0).uniform(-1.5, 1.5, (100, len(NAMES))).clip(-1, 1)
    moves = np.vstack([CORNERS, inside]) * (1 - 1e-12)
    attacks = points[robust["sample"]][:, None] + robust.eps.to_numpy()[:, None, None] * moves
    labels = trained.predict(attacks.reshape(-1, len(NAMES)))
    assert labels == robust.predicted.repeat(len(moves)).tolist()


def test_nothing_on_the_boundary_is_robust(trained: Trained, tmp_path: Path) -> None:
    """Bisects to where the runtime's label changes, rounding included."""
    points = draw(3, 200)[0]
    labels = np.array(trained.predict(points))
    differs = np.flatnonzero(labels[:-1] != labels[1:])[:10]
    near, far = points[differs], points[differs + 1]
    shares = np.linspace(0, 1, 257)[:, None]
    rows = np.arange(len(differs))
    for _ in range(2 if trained.is_rounded else 5):
        line = near[:, None] + shares * (far - near)[:, None]
        on_line = np.array(trained.predict(line.reshape(-1, len(NAMES)))).reshape(len(rows), -1)
        change = (on_line != on_line[:, :1]).argmax(axis=1)
        assert change.all()
        near, far = line[rows, change - 1], line[rows, change]
    eps = 1.01 * np.abs(far - near).max()
    svmcert("verify", trained, near, tmp_path, "--eps", eps, "--out", tmp_path / "run")
    assert "robust" not in set(pd.read_csv(tmp_path / "run/results.csv").verdict)


def test_rounding_across_several_pairs_does_not_spend_the_budget(tmp_path: Path) -> None:
    """With a large C, float32 leaves the joint minimum of two pairs in doubt for many samples."""
    random = np.random.default_rng(1)
    centres, labels = random.normal(0, 0.3, (4, 20)), random.integers(4, size=2000)
    points = (centres[labels] + random.normal(0, 0.5, (2000, 20))).astype("f")
    fitted = SVC(C=100, gamma=0.02).fit(points[:1000], labels[:1000])
    model, data, out = tmp_path / "model.onnx", tmp_path / "points.npy", tmp_path / "run"
    model.write_bytes(to_onnx(fitted, points[:1]).SerializeToString())
    np.save(data, points[1000:])
    options = ["--eps", 0.005, "--budget", 0.1, "--out", out]
    run(os.environ["SVMCERT"], "verify", model, "--data", data, *options)
    assert set(pd.read_csv(out / "results.csv").reason.dropna()) == {"rounding"}
