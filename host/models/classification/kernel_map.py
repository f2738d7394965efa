"""A Gaussian kernel as a map into few dimensions, and a least-squares SVM on it. Both grow linearly with the data."""

from dataclasses import dataclass

import numpy as np

from occam.host.models.classification.vocabulary import squared_distances

_MOST_AXES = 256
# Gamma, in units of the reciprocal of the mean squared distance; and the weight of smoothness against fit.
_SHARPNESS, _RIDGE = 0.7, 0.02


@dataclass(frozen=True, eq=False)
class Projection:
    """Projects (N, D) vectors onto principal axes.

    A last coordinate is added, the length of what the axes leave out, so that distances to them hold.
    """

    centre: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray) -> "Projection":
        """Principal component analysis of (N, D) float32 vectors. Axes along which they hardly vary are left out."""
        from sklearn.decomposition import PCA  # Slow to import, and classifying does without it.

        pca = PCA(min(_MOST_AXES, len(vectors) - 1), svd_solver="randomized", iterated_power=2, random_state=0)
        variances = pca.fit(vectors).explained_variance_
        return cls(pca.mean_, pca.components_[variances > max(1e-5 * variances[0], 1e-12)])

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """Project (N, D) vectors to (N, axes + 1)."""
        centred = vectors - self.centre
        along = centred @ self.axes.T
        return np.column_stack([along, np.sqrt(np.maximum((centred**2).sum(axis=1) - (along**2).sum(axis=1), 0))])


@dataclass(frozen=True, eq=False)
class KernelMap:
    """Maps points to their Gaussian kernel with each of some training points (Nystrom's method)."""

    landmarks: np.ndarray
    gamma: float

    @classmethod
    def fit(cls, points: np.ndarray) -> "KernelMap":
        """Take (N, D) projected points as the landmarks, with a kernel width to suit their spread."""
        landmarks = points.copy()
        # What the axes leave out of two points lies in different directions, so it must never count as shared.
        landmarks[:, -1] = 0
        return cls(landmarks, _SHARPNESS / max(2 * float((points**2).sum(axis=1).mean()), 1e-6))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Map projected points to (N, landmarks) similarities from 0 to 1."""
        return np.asarray(np.exp(-np.float32(self.gamma) * squared_distances(points, self.landmarks)))


class LeastSquares:
    """A least-squares SVM on a kernel map, which can be fitted again and again to the same points."""

    def __init__(self, kernel: KernelMap, points: np.ndarray) -> None:
        spreads, directions = np.linalg.eigh(kernel(kernel.landmarks).astype(float))
        kept = spreads > 1e-3
        self._whiten = (directions[:, kept] / np.sqrt(spreads[kept])).astype(np.float32)
        self._mapped = np.vstack(
            [kernel(some) @ self._whiten for some in np.array_split(points, len(points) // 4096 + 1)]
        )

    def fit(self, used: np.ndarray, classes: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit outputs of 1 for a point's class and 0 for the others, to the points for which `used` is true.

        Gives the (landmarks, classes) weights, and each point's outputs when its fold is left out.
        """
        targets = np.eye(classes.max() + 1, dtype=np.float32)[classes]

        def sums(rows: np.ndarray) -> np.ndarray:
            mapped = self._mapped[rows & used]
            return np.hstack([mapped.T @ mapped, mapped.T @ targets[rows & used]]).astype(float)

        def solved(totals: np.ndarray) -> np.ndarray:
            return np.linalg.solve(totals[:, : len(totals)] + _RIDGE * np.eye(len(totals)), totals[:, len(totals) :])

        whole, outputs = sums(used), np.empty(targets.shape)
        for held in (folds == fold for fold in np.unique(folds)):
            outputs[held] = self._mapped[held] @ solved(whole - sums(held))
        return (self._whiten @ solved(whole)).astype(np.float32), outputs
