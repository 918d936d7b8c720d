"""Train on scikit-learn's bundled handwritten digits, beside scikit-learn's own SVC."""

import time

from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import widemargin

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)

widemargin.show_config()
for library in (widemargin, svm):
    start = time.perf_counter()
    model = library.SVC(C=10).fit(X_train, y_train)
    milliseconds = 1000 * (time.perf_counter() - start)
    print(
        f"{library.__name__:<12} fit {milliseconds:5.1f} ms, "
        f"{len(model.support_)} support vectors, test accuracy {model.score(X_test, y_test):.4f}"
    )
