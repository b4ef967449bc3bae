"""Linear discriminant analysis."""

import numpy as np
import scipy.linalg
import scipy.sparse

SHRINKAGE = 1e-3


def discriminants(
    inputs: np.ndarray, classes: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and bias of the `size` directions that best tell `classes` apart.

    Along them the data has zero mean, and unit variance within a class.
    """
    mean = inputs.mean(axis=0, dtype=np.float64)
    centred = inputs - mean.astype(np.float32)
    counts = np.maximum(np.bincount(classes), 1)
    ones = np.ones(len(classes), np.float32)
    sums = scipy.sparse.csr_array((ones, (classes, np.arange(len(classes))))) @ centred
    between = (sums.T / counts) @ sums / len(inputs)
    within = centred.T @ centred / len(inputs) - between
    within += np.diag(SHRINKAGE * np.diag(within) + 1e-6)
    weights = scipy.linalg.eigh(between, within)[1][:, ::-1][:, :size]
    return weights.astype(np.float32), (-mean @ weights).astype(np.float32)
