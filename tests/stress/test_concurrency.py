"""The same answers, and no hang, beside other threads and processes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from sklearn.model_selection import GridSearchCV

from tests.support import oracle
from tests.support.effort import LONG
from tests.support.processes import linux_only, run_python
from tests.support.samples import MACHINES, blobs, documents, targets_for
from widemargin import SVC


def test_eight_threads_fit_at_once():
    def fit(job):
        machine = MACHINES[job % len(MACHINES)]
        X, y = documents(300, classes=3) if job % 2 else blobs(3, 300, features=20)
        return oracle.scores(machine(n_jobs=3).fit(X, targets_for(machine, y)), X)

    expected = [fit(job) for job in range(10)]
    with ThreadPoolExecutor(8) as pool:
        for job, scores in enumerate(pool.map(fit, range(400 if LONG else 20))):
            np.testing.assert_array_equal(scores, expected[job % 10])


def test_eight_threads_share_a_fresh_model():
    X, y = blobs(3, 400)
    expected = SVC().fit(X, y).predict(X)
    with ThreadPoolExecutor(8) as pool:
        for _ in range(50 if LONG else 3):
            for labels in pool.map(SVC(n_jobs=3).fit(X, y).predict, [X] * 8):
                np.testing.assert_array_equal(labels, expected)


@linux_only
def test_a_fork_after_and_during_a_fit():
    forks = 200 if LONG else 12
    output = run_python(f"""
        X, y = blobs(3, 600, features=20)
        model = SVC(n_jobs=3).fit(X, y)
        expected, done = model.decision_function(X), threading.Event()

        def child_agrees():
            if (pid := os.fork()) == 0:
                signal.alarm(60)
                fresh = SVC(n_jobs=3).fit(X, y)
                same = all((m.decision_function(X) == expected).all() for m in (model, fresh))
                os._exit(0 if same and status("Threads") == 3 else 1)
            return os.waitpid(pid, 0)[1] == 0

        def keep_fitting():
            while not done.is_set():
                assert (SVC(n_jobs=3).fit(X, y).decision_function(X) == expected).all()

        results = [child_agrees()]
        busy = threading.Thread(target=keep_fitting)
        busy.start()
        results += [child_agrees() for _ in range({forks})]
        print(sum(results), busy.is_alive())
        done.set()
    """)
    assert output.split() == [str(forks + 1), "True"]


@linux_only
def test_a_fork_while_another_thread_fills_a_cache():
    run_python("""
        from widemargin._kernel import model

        X, y = blobs(3)
        inside, forked, convert = threading.Event(), threading.Event(), model.Predictor

        def held_up(*arguments, **options):
            model.Predictor = convert
            inside.set()
            forked.wait()
            return convert(*arguments, **options)

        model.Predictor = held_up
        threading.Thread(target=SVC().fit(X, y).predict, args=[X]).start()
        inside.wait()
        if (pid := os.fork()) == 0:
            signal.alarm(20)
            SVC().fit(X, y).predict(X)
            os._exit(0)
        forked.set()
        assert os.waitpid(pid, 0)[1] == 0
    """)


def test_grid_search_in_worker_processes():
    X, y = blobs(3, 200)
    one, many = (
        GridSearchCV(SVC(), {"C": [0.1, 1, 10]}, n_jobs=n_jobs).fit(X, y).cv_results_
        for n_jobs in (1, -1)
    )
    np.testing.assert_array_equal(one["mean_test_score"], many["mean_test_score"])
