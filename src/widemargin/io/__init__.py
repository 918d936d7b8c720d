"""Models in and out: files, LIBSVM's text models, scikit-learn's estimators and ONNX."""

from widemargin.io._files import load, save
from widemargin.io._from_sklearn import from_sklearn
from widemargin.io._libsvm import load_libsvm, save_libsvm
from widemargin.io._onnx import to_onnx
from widemargin.io._to_sklearn import to_sklearn

__all__ = ["from_sklearn", "load", "load_libsvm", "save", "save_libsvm", "to_onnx", "to_sklearn"]
