"""Sorts point tracks into rigid motions."""

import numpy as np
from numpy.typing import ArrayLike

from layerflow.model.subspaces.sparse import affinity, self_expression
from layerflow.model.subspaces.spectral import cut, embed


def cluster_trajectories(
    tracks: ArrayLike, motions: int | None = None, method: str = "refined"
) -> np.ndarray:
    """A label for each of points x frames x 2 tracks, counted from 0. NaN marks a gap."""
    points = np.asarray(tracks, np.float64)
    if len(points) < 8 or motions == 1:
        return np.zeros(len(points), np.intp)
    vectors = points.reshape(len(points), -1)
    seen = np.isfinite(vectors)
    centred = np.where(seen, vectors - np.nanmean(points, axis=(0, 1))[np.arange(vectors.shape[1]) % 2], 0)
    for _ in range(0 if seen.all() else 30):
        basis = np.linalg.eigh(centred.T @ centred)[1][:, -4:]
        centred = np.where(seen, centred, centred @ basis @ basis.T)
    values, embedding = embed(affinity(self_expression(centred / (np.abs(centred).max() + 1e-12))), 7)
    motions = motions or int(np.argmax(-np.diff(values))) + 1
    return np.unique(cut(embedding, motions), return_inverse=True)[1]
