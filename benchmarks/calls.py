"""Time every public function and command, on a small and a large input, beside a peer's.

The peer is scikit-learn, multi-core LIBLINEAR or LIBSVM's own programs; a call that none of them
has is timed alone. The best time of each side counts.
"""

import argparse
import pickle
import shutil
import subprocess
import tempfile
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import scipy.sparse as sp
from datasets import clusters, documents
from measure import best_time
from sklearn import svm
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.preprocessing import scale

import widemargin
from widemargin import io

SIZES = {"small": (120, 6, 3), "large": (5000, 40, 8)}  # rows, features, classes
MACHINES = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")
METHODS = ("predict", "decision_function", "predict_proba", "score_samples")


def both(name, **params):
    return [getattr(library, name)(**params) for library in (widemargin, svm)]


def fits(models, *data):
    return [partial(model.fit, *data) for model in models]


def estimators(X, y, _):
    quantity = X[:, 0] * X[:, 1] + y
    for name, params in [*((name, {}) for name in MACHINES), ("SVC", {"probability": True})]:
        models, label = both(name, **params), f"{name}({', '.join(params)})"
        yield f"{label}.fit", *fits(models, X, quantity if name.endswith("SVR") else y)
        for method in ["predict_proba"] if params else METHODS:
            for rows, note in ((X, ""), (X[:1], ", one row")) if hasattr(models[0], method) else ():
                yield (
                    f"{label}.{method}{note}",
                    *(partial(getattr(m, method), rows) for m in models),
                )


def other_input(X, y, _):
    for form, rows in ("a DataFrame", pd.DataFrame(X).add_prefix("x")), ("CSR", sp.csr_matrix(X)):
        models = [model.fit(rows, y.astype(str)) for model in both("SVC")]
        yield f"SVC.fit, {form}", *fits(models, rows, y.astype(str))
        yield f"SVC.predict, one row of {form}", *(partial(m.predict, rows[:1]) for m in models)
    yield "SVC.score", *(partial(model.fit(X, y).score, X, y) for model in both("SVC"))
    yield "SVC.fit, weights", *fits(both("SVC", class_weight="balanced"), X, y, 1.0 + y % 2)
    yield "SVC.fit, linear", *fits(both("SVC", kernel="linear", C=0.1), X, y)
    yield "SVC.fit, callable", *fits(both("SVC", kernel=rbf_kernel), X, y)
    K = rbf_kernel(X)
    models = [model.fit(K, y) for model in both("SVC", kernel="precomputed")]
    yield "SVC.fit, precomputed", *fits(models, K, y)
    yield "SVC.predict, precomputed", *(partial(model.predict, K) for model in models)
    targets = np.sin(X[:, :3] + X[:, 3:6])
    yield (
        "SVR.fit, 3 targets",
        *fits([widemargin.SVR(), MultiOutputRegressor(svm.SVR())], X, targets),
    )
    yield (
        "SVC.fit, 3 labels",
        *fits([widemargin.SVC(), OneVsRestClassifier(svm.SVC())], X, targets > 0),
    )
    grid = {"C": [1, 10]}
    searches = widemargin.PathSearchCV(widemargin.SVC(), grid), GridSearchCV(svm.SVC(), grid)
    yield "PathSearchCV.fit", *fits(searches, X, y)


def text(X, _, __):
    words, y = documents(4 * len(X), 10 * len(X))
    models = [model.fit(words, y) for model in both("LinearSVC")]
    yield "LinearSVC.fit, text", *fits(models, words, y)
    yield "LinearSVC.predict, text", *(partial(model.predict, words) for model in models)
    for setting in {"penalty": "l1"}, {"loss": "hinge"}, {"multi_class": "crammer_singer"}:
        yield (
            f"LinearSVC.fit, text, {''.join(setting.values())}",
            *fits(both("LinearSVC", **setting), words, y),
        )
    if find_spec("liblinear"):
        from liblinear import liblinearutil

        problem = liblinearutil.problem(y.astype(float), words, bias=1)
        options = f"-q -s 1 -B 1 -m {joblib.cpu_count()}"
        peer = partial(liblinearutil.train, problem, options)
        yield "LinearSVC.fit, text, multi-core LIBLINEAR", partial(models[0].fit, words, y), peer


def models_and_files(X, y, folder):
    model, theirs = (each.fit(X, y) for each in both("SVC"))
    for name in ("functional_margin", "geometric_margin", "slack"):
        yield f"SVC.{name}", partial(getattr(model, name), X, y), None
    yield (
        "pickle, there and back",
        *(lambda m=m: pickle.loads(pickle.dumps(m)) for m in (model, theirs)),
    )
    for suffix in ("", "_libsvm"):
        save, load = (getattr(io, name + suffix) for name in ("save", "load"))
        save(model, folder / "model")
        yield f"io.save{suffix}", partial(save, model, folder / "model"), None
        yield f"io.load{suffix}", partial(load, folder / "model"), None
    yield "io.from_sklearn", partial(io.from_sklearn, theirs), None
    yield "io.to_sklearn", partial(io.to_sklearn, model), None
    yield "io.to_onnx", partial(io.to_onnx, model), None
    yield "l1_min_c", *(partial(library.l1_min_c, X, y) for library in (widemargin, svm))
    yield "explain, one row", partial(widemargin.explain, model, X[:1], X[:20]), None


def plots_and_dask(X, y, _):
    import dask.array as da
    from matplotlib.figure import Figure

    flat, model = widemargin.SVC().fit(X[:, :2], y), widemargin.SVC().fit(X, y)
    plot, distributed = widemargin.plot, widemargin.distributed
    yield (
        "plot.decision_boundary",
        lambda: plot.decision_boundary(flat, X[:, :2], y, ax=Figure().gca()),
        None,
    )
    yield "plot.margins", lambda: plot.margins(model, X, y, ax=Figure().gca()), None
    rows = da.from_array(X, chunks=(len(X) // 4, -1))
    yield "distributed.fit", partial(distributed.fit, widemargin.SVC(), rows, y), None
    yield "distributed.predict", lambda: distributed.predict(model, rows).compute(), None


def commands(X, y, folder):
    data, model = folder / "rows", folder / "rows.model"
    dump_svmlight_file(X, y, str(data), zero_based=False)

    def pair(name, *words):
        run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
        peer = shutil.which(f"svm-{name}")
        return partial(run, ["widemargin", name, *words]), peer and partial(run, [peer, *words])

    pair("train", "-q", data, model)[0]()
    yield "widemargin train", *pair("train", "-q", data, model)
    yield "widemargin train -v 5", *pair("train", "-q", "-v", "5", data)
    yield "widemargin predict", *pair("predict", data, model, folder / "labels")
    yield "widemargin scale", *pair("scale", data)


GROUPS = (estimators, other_input, text, models_and_files, plots_and_dask, commands)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="*", choices=SIZES, default=list(SIZES))
    parser.add_argument("--groups", nargs="*", choices=[group.__name__ for group in GROUPS])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'call':48}{'size':7}{'ours ms':>10}{'peer ms':>10}{'ratio':>8}")
    for size in arguments.sizes:
        X, y = clusters(*SIZES[size])
        for group in (g for g in GROUPS if g.__name__ in (arguments.groups or [g.__name__])):
            with tempfile.TemporaryDirectory() as folder:
                for name, ours, peer in group(scale(X), y, Path(folder)):
                    mine = best_time(ours, 0.05)[0]
                    line = f"{name:48}{size:7}{1e3 * mine:10.3f}"
                    if peer:
                        theirs = best_time(peer, 0.05)[0]
                        line += f"{1e3 * theirs:10.3f}{theirs / mine:8.1f}"
                    print(line, flush=True)


if __name__ == "__main__":
    main()
