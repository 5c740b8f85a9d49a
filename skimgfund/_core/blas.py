"""Keeping BLAS on one thread while ours are at work.

After each product, its idle threads spin for about a tenth of a second, and so take cores from our kernels.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from skimgfund._core.state import lock_of


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _SharedLimit:
    """The limit may hold for the whole process, and only the thread that set it can lift it.

    So the first caller does both, and those that come meanwhile do neither. Take it before sharing work out.
    """

    def __init__(self) -> None:
        self._is_held = False

    @contextmanager
    def held(self) -> Iterator[None]:
        with lock_of(self):
            is_first = not self._is_held
            self._is_held = True
        if not is_first:
            yield
            return
        try:
            with _libraries().limit(limits=1):
                yield
        finally:
            self._is_held = False


serial_blas = _SharedLimit().held
