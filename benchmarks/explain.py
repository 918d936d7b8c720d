"""widemargin.explain against shap's KernelExplainer at its defaults: python benchmarks/explain.py

The breast cancer data, standardised, with 100 background rows. Needs shap.
"""

import numpy as np
import shap
from measure import best_time
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

from widemargin import SVC, explain, io


def main():
    X, y = load_breast_cancer(return_X_y=True)
    X = scale(X)
    model = SVC().fit(X, y)
    background = X[np.random.default_rng(0).choice(len(X), 100, replace=False)]

    alone, exact = best_time(lambda: explain(model, X[:1], background).values)
    batched = best_time(lambda: explain(model, X, background))[0] / len(X)
    print(f"explain: {1e3 * alone:.2f} ms for one row, {1e3 * batched:.2f} ms a row of {len(X)}")
    for name, machine in ("scikit-learn's", io.to_sklearn(model)), ("our", model):
        peer = shap.KernelExplainer(machine.decision_function, background)
        seconds, sampled = best_time(lambda peer=peer: peer.shap_values(X[:1], silent=True))
        print(
            f"KernelExplainer on {name} SVC: {1e3 * seconds:.0f} ms a row, "
            f"{seconds / alone:.0f}x and {seconds / batched:.0f}x as long; "
            f"off by up to {np.abs(sampled - exact).max():.2g} in {np.abs(exact).max():.2g}"
        )


if __name__ == "__main__":
    main()
