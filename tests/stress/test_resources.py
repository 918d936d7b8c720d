"""Memory and threads in one fit and in many, under a cap, and past 32-bit sizes."""

import pytest

from tests.support.effort import LONG
from tests.support.processes import linux_only, run_python

pytestmark = linux_only


def test_too_many_classes_give_the_size_needed():
    output = run_python("""
        X, y = blobs(12_000, 2)
        leave_address_space(1024)
        try:
            SVC().fit(X, y)
        except MemoryError as error:
            print(error)
    """)
    assert "12,000 classes" in output
    assert "GiB" in output


@pytest.mark.parametrize(("classes", "features", "threads"), [(2, 400, 2), (4, 400, 16), (2, 4, 2)])
def test_peak_memory_is_within_the_bound(classes, features, threads):
    peak, bound = run_python(f"""
        X, y = blobs({classes}, 24_000 // {classes}, {features})
        X[:, 0] *= 3
        X = np.asfortranarray(X)
        open("/proc/self/clear_refs", "w").write("5")
        before = status("VmRSS")
        model = SVC(cache_size=20, n_jobs={threads}).fit(X, y)
        own = model.support_vectors_.nbytes + model.dual_coef_.nbytes
        print((status("VmHWM") - before) / 1024, 20 + (2 * X.nbytes + own) / 2**20 + 100)
    """).split()
    assert float(peak) < float(bound)


def test_many_fits_leave_memory_and_threads_flat():
    fits = 2000 if LONG else 300
    output = run_python(
        f"""
        import gc

        warnings.simplefilter("ignore")
        (X, y), (S, labels), (slow, coins) = blobs(3, 300, 150), documents(300), noise(20_000)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        ended = []

        def broken(A, B):
            return A @ B.T * (1 if len(B) <= 32 else np.nan)

        def interrupted():
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            SVC(C=1e4, n_jobs=3).fit(slow, coins)

        jobs = [
            lambda: SVC(n_jobs=3).fit(X, y).predict(X),
            lambda: SVR(n_jobs=3).fit(S, labels).predict(S),
            lambda: NuSVC(n_jobs=3, max_iter=50).fit(X, y).margin_,
            lambda: widemargin.LinearSVC(n_jobs=3).fit(S, labels).predict(S),
            lambda: widemargin.LinearSVR(n_jobs=3).fit(X[:, :20], y),
            lambda: OneClassSVM(n_jobs=3).fit(X).predict(X),
            lambda: SVC(n_jobs=3, probability=True).fit(X[::9], y[::9]).predict(X),
            lambda: SVC(n_jobs=3, kernel=broken).fit(X, y),
            lambda: SVC(n_jobs=3, kernel="linear", C=np.inf).fit(slow[:900], coins[:900]),
            interrupted,
        ]

        def run(count):
            for turn in range(count):
                with suppress(ValueError, KeyboardInterrupt):
                    jobs[turn % len(jobs)]()
                    ended.append(turn)
            gc.collect()
            return status("VmRSS") / 1024, status("Threads")

        before = run(100)
        ended.clear()
        after = run({fits})
        print(after[0] - before[0], after[1] - before[1], len(ended))
        """,
        timeout=1200,
    )
    megabytes, threads, ended = map(float, output.split())
    assert ended == 0.7 * fits
    assert threads == 0
    assert megabytes < 30  # the allocator's own drift; one leaked X a fit would be ten times this


@pytest.mark.parametrize("threads", [1, 6])
def test_a_cap_on_address_space_gives_a_memory_error(threads):
    caps = [*range(1, 60, 1 if LONG else 6), 3000]
    output = run_python(
        f"""
        X, y = blobs(3, 1200, 200)
        S, labels = documents(1500)
        for megabytes in {caps}:
            if (pid := os.fork()) == 0:
                signal.alarm(100)
                leave_address_space(0)
                ballast = []
                with suppress(MemoryError):  # use up what the allocator has in hand
                    while True:
                        ballast.append(bytearray(1 << 16))
                soft, hard = resource.getrlimit(resource.RLIMIT_AS)
                resource.setrlimit(resource.RLIMIT_AS, (soft + megabytes * 2**20, hard))
                try:
                    SVC(n_jobs={threads}).fit(X, y).predict(X)
                    SVR(n_jobs={threads}).fit(S, labels).predict(S)
                    widemargin.LinearSVC(n_jobs={threads}).fit(X, y).predict(X)
                except MemoryError:
                    os._exit(42)
                os._exit(0)
            print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        """,
        timeout=1200,
    )
    assert set(output.split()) == {"0", "42"}


@pytest.mark.skipif(not LONG, reason="takes 18 GB; part of make stress")
def test_more_than_2_to_the_31_values():
    output = run_python(
        """
        rows, features = 2**21 + 4096, 1024
        X = np.zeros((rows, features), np.float32)  # pages of zeros cost nothing until written
        y = np.zeros(rows, int)
        rng = np.random.default_rng(0)
        X[-4000:, -8:] = rng.normal(3, 1, (4000, 8))
        X[-2000:, -1] += 6
        y[-2000:] = 1
        assert (rows - 4000) * features > 2**31
        for model in (SVC(gamma=0.05, cache_size=100), widemargin.LinearSVC()):
            print((model.fit(X, y).predict(X) != y).sum(), model.report_.status[0])
        """,
        timeout=3000,
    )
    for line in output.splitlines():
        errors, status = line.split()
        assert (int(errors) < 20, status) == (True, "optimal")
    assert len(output.splitlines()) == 2
