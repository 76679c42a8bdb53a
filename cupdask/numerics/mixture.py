"""LoCUP's model of a biopsy: a point on the segment from its host tissue's centroid to its tumour's.

For a sample x, with purity a:

    normal of tissue h:        x ~ N(host_h, s_h^2 I)
    tumour of type k, in h:    x ~ N(a tumour_k + (1 - a) host_h, s_h^2 I),   a ~ Beta(prior_k)

The ridge term adds penalty n_k |tumour_k - host_home(k)|^2 to the sum of squares, for n_k tumours. That form of
it is ours, and may differ from the paper's.

The segment is straight on the log scale, while cells mix on the linear one. So a purity is a guide, not a measurement.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array

from cupdask.numerics.arrays import FloatArray, IntArray

_PURITIES = np.linspace(0.0025, 0.9975, 200)
_MAX_ROUNDS = 200
_TOLERANCE = 1e-4  # a fit ends when the purities change by less than this on average
_SHRINKAGE = 0.1  # the share of the mean variance that is added to the within-group covariance's diagonal


@dataclass(frozen=True)
class Mixture:
    """Centroids, (n_types, n_dimensions) and (n_hosts, n_dimensions). A type without tumours has NaN.

    `purity_scale` turns a position along a type's segment into a purity. The ridge term shortens
    the segment, and a type without normals has its end at the prior's mean purity rather than at 1.
    """

    tumours: FloatArray
    hosts: FloatArray
    purity_scale: FloatArray
    converged: bool

    def segments(self, X: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Squared distances to each segment and the positions along it, (n, n_hosts, n_types); and to each host."""
        along = np.nan_to_num(self.tumours[None] - self.hosts[:, None])
        to_host = (X**2).sum(axis=1)[:, None] - 2 * X @ self.hosts.T + (self.hosts**2).sum(axis=1)
        from_host = (X @ np.nan_to_num(self.tumours).T)[:, None] - (X @ self.hosts.T)[:, :, None]
        from_host -= np.einsum("hd,hkd->hk", self.hosts, along)
        length = (along**2).sum(axis=2).clip(1e-12)
        position = (from_host / length).clip(0, 1) * ~np.isnan(self.tumours[:, 0])
        distance = to_host[:, :, None] - 2 * position * from_host + position**2 * length
        return distance.clip(1e-9), position, to_host.clip(1e-9)

    def purities(self, positions: FloatArray) -> FloatArray:
        """The purity that each position along a type's segment stands for. Types are on the last axis."""
        return (positions * self.purity_scale).clip(0, 1)

    def points(self, hosts: IntArray, positions: FloatArray) -> FloatArray:
        """For each type, the point at its position on the segment from its host."""
        return self.hosts[hosts] + positions[:, None] * np.nan_to_num(self.tumours - self.hosts[hosts])


def fit_mixture(
    X: FloatArray, kind: IntArray, host: IntArray, home: IntArray, priors: FloatArray, penalty: float
) -> Mixture:
    """Alternate the closed-form centroids with a search for each tumour's purity.

    `kind` is a row's type, or -1 for a normal. `host` is its tissue, or -1 if no normal of that
    tissue is at hand; such a tumour counts as pure. `home` is each type's own tissue, or -1.
    `priors` is (n_types, 2), all 1 or more. Hosts are numbered from 0, and each has at least one normal.
    """
    n_types, n_hosts = len(priors), host.max(initial=-1) + 1
    is_tumour, has_host = kind >= 0, host >= 0
    mixed = is_tumour & has_host
    mean_purity = priors[:, 0] / priors.sum(axis=1)
    purity = np.where(mixed, mean_purity[kind], is_tumour)
    log_prior = (priors - 1) @ np.log([_PURITIES, 1 - _PURITIES])
    n_tumours = np.bincount(kind[is_tumour], minlength=n_types)

    pulls = np.hstack([np.eye(n_types), -_one_hot(home, n_hosts)])
    ridge = pulls.T @ (pulls * (penalty * n_tumours * (home >= 0))[:, None])
    norms = (X**2).sum(axis=1)
    tumour, other = kind[mixed], n_types + host[mixed]
    rows = np.tile(np.arange(len(X)), 2)
    columns = np.concatenate([kind.clip(0), np.where(has_host, n_types + host, 0)])
    for _ in range(_MAX_ROUNDS):
        shares = csr_array((np.concatenate([purity, 1 - purity]), (rows, columns)), (len(X), len(ridge)))
        centroids = np.linalg.solve(shares.T @ shares + ridge + 1e-9 * np.eye(len(ridge)), shares.T @ X)
        # All that follows needs only inner products with the centroids, which are far fewer than the dimensions.
        products, gram = X @ centroids.T, centroids @ centroids.T
        squares = (norms + shares.multiply(shares @ gram - 2 * products).sum(axis=1)) / X.shape[1]
        variance = (np.bincount(host[has_host], squares[has_host]) / np.bincount(host[has_host])).clip(1e-12)

        reach = products[mixed, tumour] - products[mixed, other] - gram[tumour, other] + gram[other, other]
        length = gram[tumour, tumour] - 2 * gram[tumour, other] + gram[other, other]
        best = _likeliest_purity(reach / variance[host[mixed]], length / variance[host[mixed]], log_prior, tumour)
        change = np.abs(best - purity[mixed]).sum()
        purity[mixed] = best
        if converged := bool(change <= _TOLERANCE * len(best)):
            break

    position = np.bincount(kind[is_tumour], purity[is_tumour], n_types) / n_tumours.clip(1)
    tumours = np.where(n_tumours[:, None] > 0, centroids[:n_types], np.nan)
    return Mixture(tumours, centroids[n_types:], mean_purity / position.clip(0.05), converged)


def _likeliest_purity(reach: FloatArray, length: FloatArray, log_prior: FloatArray, kind: IntArray) -> FloatArray:
    """Maximise reach a - length a^2 / 2 + log_prior(a) over the grid, by bisection: it is concave in a."""
    prior_slope = np.diff(log_prior, append=-np.inf) / (_PURITIES[1] - _PURITIES[0])
    halfway = _PURITIES + (_PURITIES[1] - _PURITIES[0]) / 2
    low, high = np.zeros(len(kind), int), np.full(len(kind), len(_PURITIES) - 1)
    for _ in range(len(_PURITIES).bit_length()):
        middle = (low + high) // 2
        rising = reach - length * halfway[middle] + prior_slope[kind, middle] > 0
        low, high = np.where(rising, middle + 1, low), np.where(rising, high, middle)
    return _PURITIES[low]


def fit_beta(purities: FloatArray) -> tuple[float, float]:
    """The shapes of the beta distribution with the same mean and variance, kept free of poles."""
    mean, variance = np.clip(purities.mean(), 0.05, 0.95), max(purities.var(ddof=1), 1e-3)
    size = max(mean * (1 - mean) / variance - 1, 1 / min(mean, 1 - mean))
    return float(mean * size), float((1 - mean) * size)


def _one_hot(numbers: IntArray, size: int) -> FloatArray:
    return (numbers[:, None] == np.arange(size)).astype(float)


def discriminant_axes(X: FloatArray, groups: IntArray) -> FloatArray:
    """Find the directions that best separate the groups' means, as linear discriminant analysis does.

    The result is (n_features, n_axes), scaled to unit variance within groups. The within-group covariance is shrunk
    towards a sphere, so it is invertible for any number of rows. Every group weighs the same.
    """
    _, group, size = np.unique(groups, return_inverse=True, return_counts=True)
    means = (np.eye(len(size))[group].T @ X) / size[:, None]
    residuals = X - means[group]
    within = residuals.T @ residuals / len(X)
    within[np.diag_indices_from(within)] += _SHRINKAGE * within.diagonal().mean() + 1e-9
    means -= means.mean(axis=0)
    n_features = X.shape[1]
    leading = (max(n_features - max(len(size) - 1, 1), 0), n_features - 1)
    return scipy.linalg.eigh(means.T @ means, within, subset_by_index=leading)[1][:, ::-1]
