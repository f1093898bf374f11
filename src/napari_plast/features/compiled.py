"""How kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk. Division by zero follows numpy.

    Kernels are written as plain loops because array expressions take seconds to compile.
    numba's cache watches only a kernel's own file: after changing a kernel that other modules
    call, delete this package's ``__pycache__``.
    """
    compile_lazily = numba.njit(cache=True, nogil=True, error_model="numpy")
    return cast(Function, compile_lazily(function))
