"""Runs LIBSVM's own programs."""

import os
import shutil
import subprocess

import numpy as np
import pytest

from tests.support.samples import blobs

needs_libsvm = pytest.mark.skipif(
    not (shutil.which("svm-train") or os.environ.get("WIDEMARGIN_REQUIRE_LIBSVM")),
    reason="needs libsvm-tools",
)


def libsvm(command, *arguments):
    words = [f"svm-{command}", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def write_rows(path, X, y, precomputed=False):
    lines = []
    for number, (row, label) in enumerate(zip(X, y, strict=True), 1):
        words = [f"{k}:{x:.17g}" for k, x in enumerate(row, 1) if x or precomputed]
        lines.append(" ".join([f"{label:.17g}", *[f"0:{number}"] * precomputed, *words]))
    path.write_text("\n".join(lines) + "\n")
    return path


def labelled(labels, seed=0):
    """Rows with zeros and few digits, whose labels first appear in the given order."""
    X, y = blobs(len(labels), features=4, seed=seed)
    return (X * (np.abs(X) > 0.3) / 2).round(3), np.take(labels, y)
