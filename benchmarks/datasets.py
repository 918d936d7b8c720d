"""Benchmark data: generated, downloaded by name, or read from a folder."""

import gzip
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import minmax_scale, normalize, scale

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")  # package dataset-fashion-mnist


def clusters(rows, features, classes=2, seed=0):
    informative = min(features, max(8, int(np.log2(classes)) + 3))
    return datasets.make_classification(
        rows,
        features,
        n_informative=informative,
        n_redundant=0,
        n_classes=classes,
        n_clusters_per_class=1 if 2 * classes > 2**informative else 2,
        class_sep=1.5,
        random_state=seed,
    )


def documents(rows=6000, words=50_000, length=150, classes=4):
    """Bags of words with Zipf's frequencies, in which each class has a few words of its own."""
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    columns = (words ** rng.random((rows, length))).astype(np.int32)
    columns[:, :3] = 1000 + 200 * y[:, None] + rng.integers(300, size=(rows, 3))
    row_of = np.repeat(np.arange(rows, dtype=np.int32), length)
    counts = sp.csr_matrix((np.ones(columns.size), (row_of, columns.ravel())), (rows, words + 2000))
    return normalize(counts.log1p()), y


def noisy(rows=150_000):
    """Most rows become support vectors."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 8))
    return X, X[:, 0] * X[:, 1] + X[:, 2] + 3 * rng.normal(size=rows) > 0


def terrain(rows=150_000, kinds=20):
    """Labels that follow fine detail in five measurements, differently in each kind of place."""
    rng = np.random.default_rng(0)
    X, kind = rng.normal(size=(rows, 5)), rng.integers(kinds, size=rows)
    waves = np.sin(X @ rng.normal(size=(5, 6)) + kind[:, None]).sum(axis=1)
    return np.c_[X, np.eye(kinds)[kind]], waves > 0


def pixels(rows=60_000, features=784):
    """Bytes that depend on a few hidden causes, as the label does."""
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(rows, 12))
    X = np.clip(np.round(100 + 20 * causes @ rng.normal(size=(12, features))), 0, 255)
    return X, causes[:, 0] * causes[:, 1] + causes[:, 2] > 0


def fashion():
    if not DEBIAN_FASHION.exists():
        X, y = openml("Fashion-MNIST")
        return X[:60_000], y[:60_000]
    images, labels = (
        np.frombuffer(gzip.decompress((DEBIAN_FASHION / name).read_bytes()), np.uint8)
        for name in ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz")
    )
    return images[16:].reshape(-1, 784), labels[8:]


def openml(name, rows=None):
    X, y = datasets.fetch_openml(name, version=1, as_frame=False, return_X_y=True)
    return X[:rows], y[:rows]


def covtype(rows=None):
    X, y = datasets.fetch_covtype(return_X_y=True, shuffle=True, random_state=0)
    return X[:rows], y[:rows]


def news20():
    posts = datasets.fetch_20newsgroups()
    return TfidfVectorizer().fit_transform(posts.data), posts.target


SOURCES = {
    "narrow": lambda: clusters(20_000, 20),
    "broad": lambda: clusters(5000, 500, classes=5),
    "friedman": lambda: datasets.make_friedman1(15_000, noise=1, random_state=0),
    "documents": documents,
    "noisy": noisy,
    "terrain": terrain,
    "pixels": pixels,
    "iris": lambda: datasets.load_iris(return_X_y=True),
    "spam": lambda: openml("spambase"),
    "letter": lambda: openml("letter", 16_000),
    "shuttle": lambda: openml("shuttle", 43_500),
    "ijcnn1": lambda: openml("ijcnn", 49_990),
    "cod_rna": lambda: openml("codrna", 59_535),
    "a9a": lambda: openml("a9a", 32_561),
    "casp": lambda: openml("physicochemical-protein"),
    "california": lambda: datasets.fetch_california_housing(return_X_y=True),
    "covtype": covtype,
    "covtype_50k": lambda: covtype(50_000),
    "news20": news20,
    "fashion": fashion,
}
SPARSE = {"documents", "a9a", "news20"}
SCALINGS = {"covtype": minmax_scale}
REGRESSION = {"friedman", "casp", "california"}


def read(path):
    """An .npz file of X, or of CSR's data, indices, indptr and shape, with y; or svmlight text."""
    if path.suffix != ".npz":
        return datasets.load_svmlight_file(path)
    with np.load(path) as stored:
        if "X" in stored:
            return stored["X"], stored["y"]
        parts = stored["data"], stored["indices"], stored["indptr"]
        return sp.csr_matrix(parts, tuple(stored["shape"])), stored["y"]


def load(name, folder=None):
    """X and y, scaled as usual for an SVM. A file in `folder` whose name starts so comes first."""
    files = sorted(Path(folder).glob(f"{name}*")) if folder else []
    if not files and name not in SOURCES:
        raise ValueError(f"No data set is called {name}; there are {', '.join(SOURCES)}.")
    X, y = read(files[0]) if files else SOURCES[name]()
    if name in SPARSE or (sp.issparse(X) and name not in SOURCES):
        X = sp.csr_matrix(X, dtype=np.float64)
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)  # for the peers
    else:
        X = (X.toarray() if sp.issparse(X) else X).astype(np.float64)
        X = X / 255 if name in ("fashion", "pixels") else SCALINGS.get(name, scale)(X)
    return X, scale(y.astype(float)) if name in REGRESSION else np.unique(y, return_inverse=True)[1]
