"""One generated problem's cost through each interface, in CPU seconds on one thread."""

import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import saver
from cluster import start_cluster
from expansions import Expansions
from generated import Problem
from processes import Cost, Word, cpu_seconds, timed
from scipy import sparse
from sklearn.datasets import load_svmlight_file

# Each time is the least of this many.
REPEATS = 3
# The products of one first-order proof: the kernels' arguments, their reach, and the gradient.
PRODUCTS = 3
SAMPLES_IN_A_PRODUCT = 256
# Slow peers get a few samples, and their time is scaled up.
SAVER_SAMPLES, PREDICTED_SAMPLES = 10, 300
# SAVer's files hold every zero.
MOST_SAVER_ENTRIES = 10_000_000


def in_process(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, timer=time.process_time, repeat=REPEATS, number=1))


def least(run: Callable[[list[Word]], Cost], words: list[Word]) -> Cost:
    return min((run(words) for _ in range(REPEATS)), key=lambda cost: cost.cpu_seconds)


def command(verb: str, problem: Problem, *options: Word) -> list[Word]:
    base: list[Word] = ["--index-base", 1] if problem.shape.is_text else []
    return [verb, problem.model, "--data", problem.data, *base, "--threads", 1, *options]


def verify(problem: Problem, *options: Word) -> list[Word]:
    return command("verify", problem, "--eps", problem.shape.eps, "--clip", "0,1", *options)


def plainly(words: list[Word]) -> Cost:
    return timed(*words)


def with_folder(words: list[Word]) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        return timed(*words, "--out", Path(scratch, "run"))


def on_cluster(words: list[Word], run: Callable[[list[Word]], Cost] = plainly) -> float:
    """The client, the coordinator and one worker together."""
    with start_cluster() as cluster:
        servers = [cluster.coordinator, *cluster.add_workers(1)]
        return run([*words, *cluster.client]).cpu_seconds + sum(map(cpu_seconds, servers))


def floor(problem: Problem) -> float:
    """Reading the samples with pandas or scikit-learn, and the products in float32."""
    points, is_text = problem.points.astype(np.float32), problem.shape.is_text
    vectors = problem.vectors.astype(np.float32)
    # A box has no zeros, so a proof's products are with dense samples.
    block = points[:SAMPLES_IN_A_PRODUCT].T
    block = np.ascontiguousarray(block.toarray()) if is_text else block
    if not sparse.issparse(vectors) and vectors.size < 1000:
        block = points.T
    product = in_process(lambda: vectors @ block)
    read = load_svmlight_file if is_text else lambda path: pd.read_csv(path, header=None)
    reading = in_process(lambda: read(problem.data))
    return reading + PRODUCTS * product * problem.shape.samples / int(block.shape[1])


def by_scikit_learn(problem: Problem) -> float:
    points = problem.points[:PREDICTED_SAMPLES] if problem.shape.settings else problem.points
    share = int(points.shape[0]) / problem.shape.samples
    return in_process(lambda: problem.estimator.predict(points)) / share


def by_saver(problem: Problem, program: Path) -> float | None:
    """Its whole process, loading included. None for a model that its format cannot hold.

    A slow model gets a few samples. Only its time for each of them is then scaled up, and not that
    of reading the rest.
    """
    kernel = problem.shape.settings.get("kernel", "rbf") if problem.shape.settings else None
    if kernel in (None, "sigmoid") or np.prod(problem.vectors.shape) > MOST_SAVER_ENTRIES:
        return None
    with tempfile.TemporaryDirectory() as scratch:
        model, data = Path(scratch, "model"), Path(scratch, "data")
        Expansions.of(problem.estimator).write(model)
        samples = problem.shape.samples
        count = min(SAVER_SAMPLES, samples) if problem.vectors.size > 15_000 else samples
        saver.write_samples(data, problem.points[:count], problem.labels[:count])
        answer = saver.run(program, model, data, problem.shape.eps)
    return answer.cpu_seconds + answer.milliseconds / 1000 * (samples - count)
