"""Each supported projection as a chain, operation for operation as its `transform` computes.

Proofs cover one matrix product, summed in any order, with steps before and after it. A class that
solves a system for each sample, such as `SparsePCA`, rounds in other ways, so it is not here.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ._chain import Chain, Storage
from ._errors import UnsupportedError

# A pipeline has room for 256 steps after its projection.
_MAX_PADDING = 200


def _pca(pca: Any, chain: Chain) -> Chain:
    # It projects first and centres second, with constants in the precision of the fit.
    centre = np.reshape(pca.mean_, (1, -1)) @ pca.components_.T
    chain = chain.project(pca.components_).apply("add", -centre[0])
    if pca.whiten:
        scale = np.sqrt(pca.explained_variance_)
        chain = chain.apply("divide", np.maximum(scale, np.finfo(scale.dtype).eps))
    return chain


def _product(projection: Any, chain: Chain) -> Chain:
    return chain.project(projection.components_)


def _sparse_random(projection: Any, chain: Chain) -> Chain:
    projected = _product(projection, chain)
    is_sparse = chain.output.is_sparse and not projection.dense_output
    return replace(projected, output=projected.output._replace(is_sparse=is_sparse))


def _promoted(chain: Chain, operands: Any) -> Chain:
    """The input as NumPy converts it to meet these operands, when the class does not convert it."""
    if operands.dtype == np.float64:
        return replace(chain, output=Storage())
    return chain.apply("inherit", 0)


def _ica(ica: Any, chain: Chain) -> Chain:
    return _product(ica, chain.apply("add", -ica.mean_) if ica.whiten else chain)


def _lda(lda: Any, chain: Chain) -> Chain:
    if lda.solver == "svd":
        chain = _promoted(chain, lda.xbar_).apply("add", -lda.xbar_)
    else:
        chain = _promoted(chain, lda.scalings_)
    return chain.project(lda.scalings_[:, : lda._max_components].T)


def _nca(nca: Any, chain: Chain) -> Chain:
    return _product(nca, _promoted(chain, nca.components_))


def _pls(pls: Any, chain: Chain) -> Chain:
    return chain.apply("add", -pls._x_mean).apply("divide", pls._x_std).project(pls.x_rotations_.T)


def _pls_svd(pls: Any, chain: Chain) -> Chain:
    chain = replace(chain, output=Storage())
    return chain.apply("add", -pls._x_mean).apply("divide", pls._x_std).project(pls.x_weights_.T)


def _agglomeration(clusters: Any, chain: Chain) -> Chain:
    if clusters.pooling_func is not np.mean:
        raise UnsupportedError("FeatureAgglomeration can be verified only with np.mean")
    labels = clusters.labels_
    sums = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    return chain.project(sums).apply("divide", np.bincount(labels))


def _factor_analysis(analysis: Any, chain: Chain) -> Chain:
    """It multiplies by two matrices in turn, which rounds more than their product does.

    With n inputs and k factors, a row of that product C is off by n + 2k roundings of the absolute
    sums |A||B|, those of forming C included. Proofs charge n roundings of |C|, and two for each
    step, so steps that do nothing make up the difference.
    """
    first = analysis.components_ / analysis.noise_variance_
    second = linalg.inv(np.eye(len(first)) + np.dot(first, analysis.components_.T)).T
    product, sums = second @ first, np.abs(second) @ np.abs(first)
    sizes, lengths = np.linalg.norm(sums, axis=1), np.linalg.norm(product, axis=1)
    with np.errstate(divide="ignore"):
        ratio = np.max(sizes[sizes > 0] / lengths[sizes > 0], initial=1.0)
    padding = ((sums.any(axis=0).sum() + 2 * len(first)) * ratio - product.any(axis=0).sum()) / 2
    if not padding <= _MAX_PADDING or product.dtype != np.float64:
        raise UnsupportedError("this FactorAnalysis rounds too much to be verified")
    chain = _promoted(chain, analysis.mean_).apply("add", -analysis.mean_).project(product)
    for _ in range(math.ceil(padding) + 1):
        chain = chain.apply("multiply", 1.0)
    return chain


PROJECTIONS: dict[str, Callable[[Any, Chain], Chain]] = {
    "PCA": _pca,
    "IncrementalPCA": _pca,
    "TruncatedSVD": _product,
    "GaussianRandomProjection": _product,
    "SparseRandomProjection": _sparse_random,
    "FastICA": _ica,
    "FactorAnalysis": _factor_analysis,
    "FeatureAgglomeration": _agglomeration,
    "LinearDiscriminantAnalysis": _lda,
    "NeighborhoodComponentsAnalysis": _nca,
    "PLSRegression": _pls,
    "PLSCanonical": _pls,
    "CCA": _pls,
    "PLSSVD": _pls_svd,
}
