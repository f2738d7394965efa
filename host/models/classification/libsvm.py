"""A paper-preset classifier and its histograms, in LIBSVM's text formats. Classes are numbered from 1."""

import numpy as np

from occam.host.models.classification.svm import Svm


def _sparse(vector: np.ndarray) -> str:
    return " ".join(f"{index}:{value!r}" for index, value in enumerate(vector.tolist(), 1) if value)


def _numbers(values: np.ndarray) -> str:
    return " ".join(map(repr, values.tolist()))


def model_text(svm: Svm) -> str:
    """An SVM as a LIBSVM model file."""
    header = {
        "svm_type": "c_svc",
        "kernel_type": "rbf",
        "gamma": svm.gamma,
        "nr_class": len(svm.counts),
        "total_sv": len(svm.vectors),
        "rho": _numbers(-svm.intercepts),
        "label": _numbers(np.arange(len(svm.counts)) + 1),
        "nr_sv": _numbers(svm.counts),
    }
    vectors = (
        f"{_numbers(own)} {_sparse(vector)}" for own, vector in zip(svm.coefficients.T, svm.vectors, strict=True)
    )
    return "\n".join([*(f"{key} {value}" for key, value in header.items()), "SV", *vectors, ""])


def data_line(number: int, histogram: np.ndarray) -> str:
    """A class's number and a histogram as one line of a LIBSVM data file."""
    return f"{number} {_sparse(histogram)}\n"
