"""How this package compiles functions."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

from skimgfund._kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        compiled._cache = KernelCache(function)
        return compiled

    return decorate


# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning. The exact forms do
# arithmetic as it is written: saying False keeps a caller's flags from being inherited.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}
kernel = _compiler(fastmath=_REORDER)
exact_kernel = _compiler(fastmath=False)

# For functions that only kernels call and that allocate nothing. They need no Python wrapper, which makes them
# quick to compile, and they count no references to their arrays, which makes them quick to call.
_as_helper = partial(register_jitable, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
helper = _as_helper(fastmath=_REORDER)
exact_helper = _as_helper(fastmath=False)

# For small helpers that are called for each short row, where the call itself was measured to take up to a third of
# the time. Inlining all helpers would make compiling much slower.
inline_helper = _as_helper(fastmath=_REORDER, forceinline=True)
exact_inline_helper = _as_helper(fastmath=False, forceinline=True)


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a contiguous read-only view, so that writable and memory-mapped arrays share one compilation."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view
