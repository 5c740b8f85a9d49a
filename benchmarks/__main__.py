"""Run the benchmarks, and print one Markdown table for each."""

import argparse
import importlib
import os
import pkgutil
import platform
import subprocess
import sys
from importlib.metadata import version

import benchmarks
from benchmarks.harness import print_rows

LIBRARIES = (
    "numpy",
    "numba",
    "scikit-learn",
    "pillow",
    "opencv-contrib-python-headless",
    "scikit-image",
    "faiss-cpu",
)
HELPERS = ("__main__", "copies", "course_cells", "harness")
# glibc's default hands large buffers back to the system, and a peer then spends most of some calls on page faults.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": "2000000000", "MALLOC_TRIM_THRESHOLD_": "4000000000"}
KINDS = ("speed", "quality", "scaling")


def main():
    topics = [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name not in HELPERS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="topic", help=f"any of {', '.join(topics)}; all by default")
    parser.add_argument("--only", choices=KINDS, help="run one kind of benchmark")
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(topics):
        parser.error(f"unknown topic: {', '.join(sorted(unknown))}")

    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in LIBRARIES))
    for topic in arguments.topics or topics:
        module = importlib.import_module(f"benchmarks.{topic}")
        for kind in [arguments.only] if arguments.only else KINDS:
            if hasattr(module, kind):
                print(f"\n### {topic}: {kind}\n")
                print_rows(getattr(module, kind)())


if __name__ == "__main__":
    if ALLOCATOR.items() <= os.environ.items():
        main()
    else:  # The allocator reads its settings only when a process starts.
        sys.exit(subprocess.call([sys.executable, "-m", "benchmarks", *sys.argv[1:]], env=os.environ | ALLOCATOR))
