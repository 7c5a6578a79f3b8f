"""Sets svmcert beside CROWN, the RKHS norm bound and Foolbox's attacks, on two binary RBF models.

Needs Foolbox, auto_LiRPA and a PyTorch that it supports, such as 2.8.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import fashion
import foolbox
import numpy as np
import saver
import torch
from auto_LiRPA import BoundedModule, BoundedTensor, PerturbationLpNorm
from expansions import Expansions
from processes import Word, plain, radius_brackets, timed
from tables import header, row

SAMPLES = 20
ATTACK_STEPS = 500


class Exponentials(torch.nn.Module):  # type: ignore[misc]
    """Σ aᵢ exp(Dᵢ·δ + zᵢ)"""

    def __init__(self, slopes: Any, origins: Any, weights: Any) -> None:
        super().__init__()
        self.first, self.last = (
            torch.nn.Linear(*size) for size in [slopes.T.shape, (len(weights), 1)]
        )
        values = [slopes, origins, weights[None], np.zeros(1)]
        for parameter, value in zip(self.parameters(), values, strict=True):
            parameter.data = torch.tensor(value, dtype=torch.float32)

    def forward(self, step: Any) -> Any:
        return self.last(torch.exp(self.first(step)))


@dataclass(frozen=True)
class Pair:
    name: str
    model: Expansions
    points: Any
    files: list[Word]

    def scores(self, points: Any) -> Any:
        kernels = torch.exp(
            -self.gamma * torch.cdist(points, torch.tensor(self.model.vectors)) ** 2
        )
        return kernels @ torch.tensor(self.model.coefficients[0]) + self.model.biases[0]

    @property
    def gamma(self) -> float:
        return float(self.model.kernel[1])

    def rkhs_radii(self) -> Any:
        """A score moves by at most its norm times √(2 − 2k(x, x′))."""
        sums = self.scores(torch.tensor(self.model.vectors)).numpy() - self.model.biases[0]
        share = self.scores(torch.tensor(self.points)).numpy() ** 2 / (
            2 * sums @ self.model.coefficients[0]
        )
        return np.sqrt(-np.log1p(-share) / self.gamma)

    def crown(self, x: Any, norm: float) -> Callable[[float], bool]:
        """CROWN's verdict at a radius. It is spared the ‖δ‖² that all of the kernels share."""
        sign, steps = np.sign(self.scores(torch.tensor(x[None])).item()), self.model.vectors - x
        origins, bias = -self.gamma * (steps**2).sum(axis=1), sign * self.model.biases[0]
        network = Exponentials(2 * self.gamma * steps, origins, sign * self.model.coefficients[0])
        zero = torch.zeros(1, len(x))
        bounded = BoundedModule(network, zero)

        def proves(eps: float) -> bool:
            region, longest = PerturbationLpNorm(eps=eps, norm=2), eps**2
            if norm == np.inf:
                low, high = (
                    torch.tensor(np.clip(x + s, 0, 1) - x).float()[None] for s in (-eps, eps)
                )
                region, longest = PerturbationLpNorm(x_L=low, x_U=high), eps**2 * len(x)
            with torch.no_grad():
                lower, _ = bounded.compute_bounds(
                    (BoundedTensor(zero, region),), method="CROWN", bound_upper=False
                )
            return bool(lower.item() + min(bias, bias * np.exp(self.gamma * longest)) > 0)

        return proves

    def attack(self, norm: int) -> Any:
        """The length of the shortest step that Foolbox finds for each sample, within [0, 1]."""
        module = torch.nn.Module().eval()
        module.forward = lambda x: self.scores(x.double()).unsqueeze(1) * torch.tensor([1.0, -1.0])
        model, x = foolbox.PyTorchModel(module, bounds=(0, 1)), torch.tensor(self.points).float()
        attacks: list[Any] = {
            2: [foolbox.attacks.L2FMNAttack, foolbox.attacks.DDNAttack],
            1: [
                foolbox.attacks.L1FMNAttack,
                partial(
                    foolbox.attacks.EADAttack,
                    binary_search_steps=4,
                    initial_const=1,
                    decision_rule="L1",
                ),
            ],
        }[norm]
        lengths = []
        for attack in attacks:
            _, found, succeeded = attack(steps=ATTACK_STEPS)(
                model, x, module(x).argmax(1), epsilons=None
            )
            steps = found.double().numpy() - self.points
            lengths.append(np.where(succeeded.numpy(), np.linalg.norm(steps, norm, axis=1), np.inf))
        return np.min(lengths, axis=0)


def pairs(data: Path, scratch: Path) -> list[Pair]:
    mnist = np.loadtxt(plain(data, "mnist-test.csv", scratch), delimiter=",")
    mnist, garments = mnist[np.isin(mnist[:, 0], (4, 9))], (fashion.COAT, fashion.SHIRT)
    found = []
    for name, published, classes, (points, labels) in [
        ("4 and 9", "mnist-rbf-16k", (4, 9), (mnist[:, 1:], mnist[:, 0])),
        ("coat and shirt", "fmnist-rbf-4k", garments, fashion.images("t10k", garments)),
    ]:
        model = Expansions.read(plain(data, f"{published}.dat", scratch)).pair(*classes)
        model.write(scratch / f"{name}.dat")
        samples = saver.write_samples(scratch / f"{name}.csv", points[:1000], labels[:1000])
        files: list[Word] = [scratch / f"{name}.dat", "--data", samples, "--threads", 1]
        found.append(Pair(name, model, points[:SAMPLES], files))
    return found


def largest_proved(proves: Callable[[float], bool], high: float) -> float:
    low = 0.0
    for _ in range(8):
        middle = (low + high) / 2
        low, high = (middle, high) if proves(middle) else (low, middle)
    return low


def compare_radii(pair: Pair) -> None:
    search: list[Word] = ["--norm", 2, "--limit", SAMPLES, "--max-eps", 8, "--tolerance", 0.004]
    proved, refuted = np.array(radius_brackets(*pair.files, *search)[0]).T
    crown = [
        largest_proved(pair.crown(x, 2), high) for x, high in zip(pair.points, refuted, strict=True)
    ]
    row(
        pair.name,
        *(f"{np.mean(radii):.3f}" for radii in (pair.rkhs_radii(), crown, proved, refuted)),
    )


def compare_speed(pair: Pair, norm: float, eps: float) -> None:
    verifiers = [pair.crown(x, norm) for x in pair.points]
    started = time.process_time()
    proved = sum(proves(eps) for proves in verifiers)
    theirs = (time.process_time() - started) / SAMPLES
    region: list[Word] = [
        "--eps",
        eps,
        "--json",
        *(["--clip", "0,1"] if norm == np.inf else ["--norm", "2"]),
    ]
    robust = timed("verify", *pair.files, *region, "--limit", SAMPLES).classifier["rows"][0][
        "robust"
    ]
    cost = timed("verify", *pair.files, *region)
    ours = cost.cpu_seconds / cost.classifier["samples"]
    row(
        pair.name,
        norm,
        eps,
        proved,
        robust,
        f"{1000 * theirs:.1f}",
        f"{1000 * ours:.2f}",
        f"{theirs / ours:.0f}×",
    )


def compare_attacks(pair: Pair, norm: int) -> None:
    step, lengths = 0.004 * (3 - norm) ** 3, pair.attack(norm)
    search: list[Word] = [
        "--norm",
        norm,
        "--clip",
        "0,1",
        "--max-eps",
        2000 * step,
        "--tolerance",
        step,
    ]
    proved, refuted = np.array(radius_brackets(*pair.files, *search, "--limit", SAMPLES)[0]).T
    broken, missed = (lengths <= proved).sum(), (lengths + step < refuted).sum()
    row(
        pair.name,
        norm,
        *(f"{np.median(radii):.3f}" for radii in (proved, refuted, lengths)),
        broken,
        missed,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the models and mnist-test.csv")
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        digits, garments = both = pairs(parser.parse_args().data, Path(folder))
        header("Pair", "RKHS", "CROWN", "svmcert", "Refuted")
        for pair in both:
            compare_radii(pair)
        header(
            "Pair",
            "Norm",
            "ε",
            "CROWN proves",
            "svmcert proves",
            "CROWN ms",
            "svmcert ms",
            "Speed-up",
        )
        for pair, norm, eps in [
            (digits, np.inf, 0.01),
            (digits, np.inf, 0.05),
            (digits, 2, 0.2),
            (digits, 2, 0.5),
            (garments, np.inf, 0.005),
            (garments, 2, 0.1),
        ]:
            compare_speed(pair, norm, eps)
        header("Pair", "Norm", "Proved", "Refuted", "Foolbox", "Proofs broken", "Refuted sooner")
        for pair in both:
            for order in (2, 1):
                compare_attacks(pair, order)


if __name__ == "__main__":
    main()
