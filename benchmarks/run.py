"""Prints the tables of docs/benchmarks.md. Name parts to run only those: `make bench ARGS=contours`."""

import importlib
import os
import sys
from pathlib import Path

# Before NumPy and OpenCV load: every time is for one thread.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}

if not os.environ.get("OCCAM_DATA"):
    sys.exit("set OCCAM_DATA to the folder of benchmark data that docs/benchmarks.md describes")
for part in sys.argv[1:] or (
    "contours",
    "job",
    "inspection",
    "classifier",
    "detector",
    "paper",
    "link",
    "triggers",
    "interfaces",
):
    print(f"\n## {part.capitalize()}")
    importlib.import_module(part).run(Path(os.environ["OCCAM_DATA"]))
