"""The one way in which this package compiles a function."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        # Numba raises when no cache folder is writable; the JIT may also be off altogether.
        with contextlib.suppress(RuntimeError, AttributeError):
            compiled.enable_caching()
        return compiled

    return decorate


# Sums may be reordered so that they vectorise. NaN and infinity keep their meaning.
kernel = _compiler(fastmath={"reassoc", "contract", "nsz", "arcp"})

# Arithmetic exactly as written. Saying False keeps a caller's flags from being inherited.
exact_kernel = _compiler(fastmath=False)


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a contiguous read-only view, so that writable and memory-mapped arrays share one compilation."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
