"""Statistics for each row of a matrix that is filled up with NaN."""

import numpy as np
from numpy.typing import NDArray

from analysis.detect.noise import Floats
from data.model.history import Integers
from data.model.sides import Matrix

Flags = NDArray[np.bool_]


def counts(matrix: Matrix) -> Integers:
    return np.asarray(np.count_nonzero(~np.isnan(matrix), axis=-1))


def middles(matrix: Matrix) -> tuple[Floats, Floats]:
    """The lower and the upper middle value, which differ in a row of even length."""
    ordered, sizes = np.sort(matrix), counts(matrix)[..., None]
    lower, upper = (
        np.take_along_axis(ordered, index, -1)[..., 0] for index in ((sizes - 1) // 2, sizes // 2)
    )
    return lower, upper


def medians(matrix: Matrix) -> Floats:
    """As `np.nanmedian`, which is slow and warns of empty rows."""
    lower, upper = middles(matrix)
    return (lower + upper) / 2


def squares(matrix: Matrix) -> Floats:
    """The sum of the squared distances from the mean."""
    means = np.nansum(matrix, axis=1) / np.maximum(counts(matrix), 1)
    return np.asarray(np.nansum((matrix - means[:, None]) ** 2, axis=1))
