"""Representative points of a cloud."""

import numpy as np

from limen.core.records import Array


def squared_distances(points: Array, centres: Array) -> Array:
    distances = points @ (-2 * centres.T)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    distances += np.einsum("ij,ij->i", centres, centres)
    return distances.clip(0, out=distances)


def k_means(points: Array, count: int, rng: np.random.Generator, steps: int = 10) -> Array:
    """At most `count` centres, by Lloyd's steps from points drawn at random."""
    centres = points[rng.permutation(len(points))[:count]]
    for _ in range(steps):
        members = squared_distances(points, centres).argmin(axis=1) == np.arange(len(centres))[:, None]
        members = members[members.any(axis=1)].astype(points.dtype)
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return centres
