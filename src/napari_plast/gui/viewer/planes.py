"""A stack or a movie for a layer, of which only the plane on view is read."""

from collections.abc import Callable
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike


class LazyPlanes:
    """As much of an array as napari needs. ``read`` takes an index for each axis before y and x."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, read: Callable[..., Any]) -> None:
        self.shape, self.ndim, self.size = shape, len(shape), prod(shape)
        self.dtype, self._read = np.dtype(dtype), read

    def __getitem__(self, key: Any) -> Any:
        key = key if isinstance(key, tuple) else (key,)
        key += (slice(None),) * (self.ndim - len(key))
        wanted = [np.arange(size)[at] for size, at in zip(self.shape, key[:-2], strict=False)]
        places = product(*(np.ravel(at).tolist() for at in wanted))
        planes = [self._read(*place)[key[-2:]] for place in places]
        shape = [size for at in wanted for size in at.shape]
        # A slider asks for one plane, which need not be copied.
        whole = np.asarray(planes if len(planes) > 1 else planes[0], self.dtype)
        return whole.reshape([*shape, *planes[0].shape])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Any:
        return np.asarray(self[:], dtype)
