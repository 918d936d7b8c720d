"""Libraries that import sklearn.svm themselves, under patch_sklearn."""

from importlib.util import find_spec
from textwrap import dedent

import pytest

from tests.support.processes import run_python


def run_patched(library, code):
    """In a fresh interpreter, as a library keeps the classes that it has imported."""
    if find_spec(library) is None:
        pytest.skip(f"needs {library}")
    start = "from sklearn import svm\nreal = vars(svm).copy()\nwidemargin.patch_sklearn()\n"
    run_python(start + dedent(code))


def test_pyod():
    code = """
        import joblib
        from pyod.models.ocsvm import OCSVM
        X, _ = blobs(rows=100)
        (detector,) = joblib.Parallel(2)([joblib.delayed(OCSVM(tol=1e-8).fit)(X)])
        assert type(detector.detector_) is widemargin.OneClassSVM
        assert type(OCSVM().fit(X).detector_) is widemargin.OneClassSVM
        expected = -real["OneClassSVM"](gamma="auto", tol=1e-8).fit(X).decision_function(X)
        np.testing.assert_allclose(detector.decision_scores_, expected, atol=1e-4)
        assert detector.predict(X).sum() == 20
    """
    run_patched("pyod", code)


def test_imbalanced_learn():
    code = """
        from imblearn.over_sampling import SVMSMOTE
        X, y = (part[:125] for part in blobs(rows=100))
        sampler = SVMSMOTE(random_state=0)
        rows, labels = sampler.fit_resample(X, y)
        assert type(sampler.svm_estimator_) is widemargin.SVC
        theirs = SVMSMOTE(random_state=0, svm_estimator=real["SVC"]()).fit_resample(X, y)
        np.testing.assert_array_equal(rows, theirs[0])
        assert np.bincount(labels).tolist() == [100, 100]
    """
    run_patched("imblearn", code)


def test_eli5():
    code = """
        import eli5
        X, y = blobs()
        kernel_machines = svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR, svm.OneClassSVM
        models = [svm.LinearSVC(), svm.LinearSVR()] + [m(kernel="linear") for m in kernel_machines]
        for model in models:
            (target,) = eli5.explain_weights(model.fit(X, y)).targets
            weights = target.feature_weights.pos + target.feature_weights.neg
            by_name = {each.feature: each.weight for each in weights}
            assert [by_name[f"x{j}"] for j in range(3)] == model.coef_.ravel().tolist()
            (target,) = eli5.explain_prediction(model, X[-1]).targets
            score = getattr(model, "decision_function", model.predict)(X[-1:])[0]
            np.testing.assert_allclose(target.score, score)
    """
    run_patched("eli5", code)


def test_skl2onnx():
    code = """
        import onnxruntime, skl2onnx
        X, y = blobs(3)
        X = np.float32(X)
        assert svm.SVC is widemargin.SVC
        for model in svm.SVC().fit(X, y), real["LinearSVC"]().fit(X, y):
            proto = skl2onnx.to_onnx(model, X[:1])
            session = onnxruntime.InferenceSession(proto.SerializeToString())
            np.testing.assert_array_equal(session.run(None, {"X": X})[0], model.predict(X))
    """
    run_patched("skl2onnx", code)
