"""How kernels are compiled.

Kernels are written as plain loops because array expressions take seconds to compile. Each kind of
array that they make takes a tenth of a second more, so most are handed their results to fill.
numba's cache watches only a kernel's own file: after changing one that other modules call, delete
their ``__pycache__``.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

_compile = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first use, and keep the result on disk. Division by zero follows numpy.

    Give it one set of types only: processes that store different ones at once can mix them up.
    """
    try:
        return cast(Function, _compile(function, cache=True, **options))
    except RuntimeError:
        # Neither the installation nor the home folder can be written to.
        return cast(Function, _compile(function, **options))


def summing(function: Function) -> Function:
    """Make a kernel that may add in any order, which lets its sums be vectorised."""
    return kernel(function, fastmath={"reassoc", "nsz"})


def inlined(function: Function) -> Function:
    """Make a function part of the kernels that call it, which spares compiling it twice."""
    return cast(Function, _compile(function, inline="always"))
