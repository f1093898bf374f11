"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def compile_with(**options: Any) -> Callable[[Function], Function]:
    """Compile on first use with numba's ``options``, and keep the result on disk if there is room.

    Kernels are written as plain loops because array expressions take seconds to compile.
    numba's cache watches only a kernel's own file: after changing a kernel that other modules
    call, delete their ``__pycache__``.
    """

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:
            # Neither the installation nor the home folder can be written to.
            return cast(Function, numba.njit(nogil=True, **options)(function))

    return decorate


kernel = compile_with(error_model="numpy")
"""For most kernels. Division by zero follows numpy."""
