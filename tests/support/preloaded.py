"""What the fork server loads once. Nothing here may start a thread."""

import os

os.environ["OPENCV_LOG_LEVEL"] = "SILENT"

import numba.core.registry
import sklearn.cluster
import sklearn.decomposition
import sklearn.linear_model  # noqa: F401

import occam.cli

for name in occam.__all__:
    getattr(occam, name)
numba.core.registry.cpu_target.target_context.refresh()
