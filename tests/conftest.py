import hashlib
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent


def _numba_cache_folder():
    """Numba's cache notices neither an edit to a callee in another file nor a change of bounds checking."""
    digest = hashlib.sha256(os.environ.get("NUMBA_BOUNDSCHECK", "").encode())
    for path in sorted((ROOT / "skimgfund").rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name == "_kernels" or b"_kernels.jit" in source:
            digest.update(source)
    return ROOT / ".numba_cache" / digest.hexdigest()[:16]


os.environ.setdefault("NUMBA_CACHE_DIR", str(_numba_cache_folder()))
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers already fill the cores
os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real images, which is not part of the project."""
    folder = Path(os.environ.get("SKIMGFUND_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; point SKIMGFUND_DATA at it")
    return folder
