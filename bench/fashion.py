"""Fashion-MNIST, from Debian's dataset-fashion-mnist."""

import gzip
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

FOLDER = Path("/usr/share/datasets/fashion-mnist")
COAT, SHIRT, BAG, ANKLE_BOOT = 4, 6, 8, 9


def images(part: Literal["train", "t10k"], classes: Sequence[int] = range(10)) -> tuple[Any, Any]:
    """The pixels in [0, 1], and the labels, of the images of those classes."""

    def read(name: str, header: int) -> Any:
        stored = (FOLDER / f"{part}-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(stored), np.uint8, offset=header)

    pixels, labels = read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)
    chosen = np.isin(labels, classes)
    return pixels[chosen] / 255, labels[chosen].astype(int)
