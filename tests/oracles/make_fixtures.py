"""Regenerates runtimes/, encoders/, regressors/, tables/, spellings/ and data/ in tests/fixtures.

runtimes/expected.txt has each model's name, and its runtime's label for each row of points.csv.
encoders/expected.txt has the same for rows.csv.
regressors/expected.txt has each name, a precision, and the outputs for the first rows.
Every file in data/ holds the same few samples, or their labels.
"""

import pickle
import shutil
import struct
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx_tables
import pandas as pd
import spellings
import staff_tables
from regressors import REGRESSORS
from runtimes import KINDS, NAMES, WORDS, draw, onnx, run
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import dump_svmlight_file
from sklearn.decomposition import PCA
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import Normalizer
from sklearn.svm import SVC

FIXTURES = Path(__file__).parent.parent / "fixtures"


def models(out: Path, scratch: Path) -> None:
    points = draw(1, 150)[0]
    pd.DataFrame(points, columns=NAMES).to_csv(out / "points.csv", index=False)
    lines = []
    for name, train in KINDS.items():
        trained = train(scratch)
        shutil.copy(trained.model, out / f"{name}.model")
        if trained.scale:
            shutil.copy(trained.scale, out / f"{name}.scale")
        lines.append(" ".join([name, *trained.predict(points)]) + "\n")
    (out / "expected.txt").write_text("".join(lines))

    refused: dict[str, list[Any]] = {
        "one-vs-rest": [OneVsRestClassifier(SVC())],
        "calibrated": [CalibratedClassifierCV(SVC(), cv=2, ensemble=False)],
        "normalizer": [Normalizer(), SVC()],
        "projections": [PCA(3), PCA(2), SVC()],
    }
    for name, steps in refused.items():
        shutil.copy(onnx(steps, scratch, classes=3).model, out / f"refused-{name}.model")
    (out / "refused-pickle.model").write_bytes(pickle.dumps(SVC()))
    run(
        "Rscript",
        "-e",
        f"library(e1071); setwd('{out}'); d <- iris[seq(1, 150, 15), c(1, 2, 5)];"
        "d$f <- factor(1:2); write.svm(svm(Species ~ ., d), 'refused-factor.model',"
        "'refused-factor.scale')",
    )


def encoders(out: Path) -> None:
    rows = onnx_tables.draw(1, 100)
    rows.to_csv(out / "rows.csv", index=False)
    models = [onnx_tables.export_kind(name, out / f"{name}.onnx") for name in onnx_tables.PIPELINES]
    lines = [" ".join([model.path.stem, *model.predict(rows)]) + "\n" for model in models]
    (out / "expected.txt").write_text("".join(lines))


def regressors(out: Path) -> None:
    lines = []
    for name, train in REGRESSORS.items():
        with tempfile.TemporaryDirectory() as scratch:
            trained = train(Path(scratch))
            for path in Path(scratch).glob("model*"):
                shutil.copy(path, out / f"{name}{path.suffix or '.model'}")
            outputs = trained.predict(draw(1, 150)[0][:30]).tolist()
        lines.append(" ".join([name, *map(repr, [trained.precision, *outputs])]) + "\n")
    (out / "expected.txt").write_text("".join(lines))


def tables(out: Path) -> None:
    points, labels = draw(4, 6)
    features = pd.DataFrame(points, columns=NAMES, index=[40, 3, 17, 8, 25, 1])
    frame = features.assign(tree=WORDS[labels])
    frame.to_csv(out / "pandas-index.csv")
    frame.to_csv(out / "pandas-plain.csv", index=False)
    frame.to_csv(out / "pandas-bare.tsv", index=False, header=False, sep="\t")
    frame.to_csv(out / "pandas-european.csv", sep=";", decimal=",", encoding="utf-8-sig")
    frame.to_csv(out / "pandas-utf16.tsv", sep="\t", encoding="utf-16", lineterminator="\r\n")
    frame.set_index("tree").to_csv(out / "pandas-labels-first.csv")
    frame.reset_index().to_csv(out / "pandas-reset.csv", index=False)
    pd.read_csv(out / "pandas-index.csv").to_csv(out / "pandas-twice.csv")
    pd.DataFrame(points).assign(label=WORDS[labels]).to_csv(out / "pandas-numbered.csv")
    frame.assign(note="a, b").iloc[:, [3, 5, 4, 0, 2, 1]].to_csv(out / "shuffled.csv")
    features.to_csv(out / "unlabelled-index.csv")
    pd.DataFrame(points).to_csv(out / "unlabelled-numbered.csv", index=False)
    np.savetxt(out / "unlabelled-savetxt.txt", points, header="a b c d")
    dump_svmlight_file(points, labels, str(out / "from-zero.svm"))
    frame.tree.to_csv(out / "labels-index.csv")
    frame.tree.to_csv(out / "labels-plain.csv", index=False)
    np.savetxt(out / "labels-bare.txt", WORDS[labels], fmt="%s")
    frame.to_excel(out / "pandas.xlsx")
    frame.to_parquet(out / "pandas.parquet")
    run(
        "Rscript",
        "-e",
        f"setwd('{out}'); d <- read.csv('pandas-plain.csv'); write.csv(d, 'r.csv');"
        "write.csv2(d, 'r-european.csv'); write.table(d, 'r-table.txt');"
        "write.table(d, 'r-table.tsv', sep = '\\t'); write.csv(d$tree, 'labels-r.csv');"
        "d[2, 3] <- NA; write.csv(d, 'refused-missing.csv')",
    )


def arrays(out: Path) -> None:
    points, labels = draw(4, 6)
    np.save(out / "unlabelled-c.npy", points)
    np.save(out / "unlabelled-fortran-images.npy", np.asfortranarray(points.reshape(6, 2, 2)))
    np.save(out / "labels-unicode.npy", WORDS[labels])
    np.save(out / "labels-bytes.npy", WORDS[labels].astype("S")[:, None])
    np.savez(out / "named.npz", X=points, y=WORDS[labels], feature_names=NAMES)
    np.savez_compressed(out / "compressed.npz", points, WORDS[labels])
    np.savez(out / "split.npz", x_train=-points, y_train=labels, x_test=points, y_test=labels)
    np.save(out / "refused-objects.npy", points.astype(object))
    sparse.save_npz(out / "refused-sparse.npz", sparse.csr_matrix(points))
    types = ["?", "u1", ">u2", "<u4", "u8", "i1", ">i2", "i4", ">i8", "f2", ">f4", "f4", ">f8"]
    values = np.array([[-3.5, 0, 1, 100]])
    typed: dict[str, Any] = {
        str(position): (np.abs(values) if "u" in name else values).astype(name)
        for position, name in enumerate(types)
    }
    np.savez_compressed(out / "types.npz", **typed)
    images = struct.pack(">4B3I", 0, 0, 0x0E, 3, 6, 2, 2) + points.astype(">f8").tobytes()
    (out / "unlabelled.idx").write_bytes(images)
    (out / "digits.idx").write_bytes(struct.pack(">4BI6B", 0, 0, 0x08, 1, 6, *labels))


def main() -> None:
    for name in ["runtimes", "encoders", "regressors", "tables", "spellings", "data"]:
        (FIXTURES / name).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        models(FIXTURES.resolve() / "runtimes", Path(scratch))
    encoders(FIXTURES / "encoders")
    regressors(FIXTURES / "regressors")
    tables(FIXTURES.resolve() / "data")
    arrays(FIXTURES / "data")
    staff_tables.write(FIXTURES / "tables")
    spellings.write(FIXTURES / "spellings")


if __name__ == "__main__":
    main()
