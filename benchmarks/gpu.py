"""A GPU against unfused PyTorch, and against our own fits on all of this machine's cores.

python benchmarks/gpu.py                 everything, on generated data
python benchmarks/gpu.py tile svc-narrow
python benchmarks/gpu.py --data FILE     SVC on X and y from an .npz file
"""

import argparse
import time
from unittest import mock

import numpy as np
import torch
from measure import best_time
from optimality import spread

from widemargin import SVC, SVR, _core
from widemargin._common.context import Context, thread_count
from widemargin._common.devices import find_card
from widemargin._gpu.rows import DeviceRows
from widemargin._gpu.tile import Plan, Tile
from widemargin._kernel.kernels import Kernel

FITS = {
    "svc-narrow": (SVC, 1_000_000, 8),
    "svc-wide": (SVC, 200_000, 768),
    "svr-wide": (SVR, 200_000, 768),
}
QUERIES = 100_000
TILE_POSITIONS, TILE_TERMS = 200_000, 2048
FACTORS = 32  # wide rows mix this many, as embeddings do, and add noise of their own


def noisy(rows, features):
    """A smooth function of the rows, plus noise as large as itself."""
    rng = np.random.default_rng(0)
    X = factors = rng.standard_normal((rows, min(features, FACTORS)), np.float32)
    if features > FACTORS:
        X = (
            factors
            @ rng.standard_normal((FACTORS, features), np.float32)
            / np.float32(FACTORS**0.5)
        )
        X += 0.5 * rng.standard_normal(X.shape, np.float32)
    signal = np.sin(2 * factors[:, 0]) + factors[:, 1] * factors[:, 2] / 2 + factors[:, 3] / 2
    return X, signal + rng.standard_normal(rows)


def finished(call):
    return lambda: (call(), torch.cuda.synchronize())


def exponent_factors(rows, gamma):
    """Further columns carry the squared lengths, so that one GEMM gives RBF's whole exponent."""
    bias = -gamma * rows.square().sum(1, keepdim=True)
    ones, padding = torch.ones_like(bias), rows.new_zeros(len(rows), 6)
    left = torch.hstack([2 * gamma * rows, bias, ones, padding])
    return left, torch.hstack([rows, ones, bias, padding])


def tile_rates(features, card):
    """Kernel values a second in a gradient update: ours, and those of three PyTorch operations."""
    X, gamma = noisy(TILE_POSITIONS, features)[0], 1 / features
    plan = Plan(*_core.plan_tile(Kernel("rbf", gamma), X, Context.start(None)))
    tile = Tile(plan, DeviceRows.of(X, plan.centre, plan.dot, card), card)
    positions = torch.arange(len(X), dtype=torch.int32, device=card.place)
    terms = torch.randperm(len(X), device=card.place)[:TILE_TERMS].int().sort().values
    weights = torch.randn(TILE_TERMS, device=card.place)
    left, right = exponent_factors(torch.tensor(X, device=card.place), gamma)
    right = right[terms]
    calls = (
        lambda: tile.evaluate(terms, weights, positions, float32=True),
        lambda: (left @ right.T).exp_() @ weights,
    )
    torch.testing.assert_close(calls[0]().float(), calls[1](), atol=1e-3, rtol=1e-3)
    return [len(X) * TILE_TERMS / best_time(finished(call), 0.2)[0] for call in calls]


def fit_on_card(model, X, y):
    """The seconds that it takes, and the share of them in which no tile was under way."""
    evaluate, spans = Tile.evaluate, []

    def timed(*arguments, **options):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        values = evaluate(*arguments, **options)
        end.record()
        spans.append((start, end))
        return values

    with mock.patch.object(Tile, "evaluate", timed):
        seconds = best_time(lambda: model.fit(X, y), 0)[0]
    return seconds, 1 - sum(start.elapsed_time(end) for start, end in spans) / 1000 / seconds


def kkt_violation(model, X, y):
    """Over all the rows, by plain PyTorch in float64."""
    left, right = exponent_factors(torch.tensor(X, device=model.device).double(), model.gamma_)
    right, weights = right[model.support_.tolist()], right.new_tensor(model.dual_coef_[0])
    sums = [(rows @ right.T).exp_() @ weights for rows in left.split(2**28 // len(right))]
    slopes, values = torch.cat(sums).numpy(force=True), np.zeros(len(X))
    values[model.support_] = model.dual_coef_[0]
    if isinstance(model, SVR):
        return spread(slopes - y, values, -model.C, model.C, model.epsilon)
    high = np.where(y == model.classes_[1], model.C, 0)
    return spread(slopes - np.where(high, 1, -1), values, high - model.C, high)


def race(name, machine, X, y, queries, options):
    machine(device=options.device).fit(X[:3000], y[:3000]).predict(X[:3000])  # compiles
    model = machine(device=options.device)
    seconds, host_share = fit_on_card(model, X, y)
    predicting = best_time(lambda: model.predict(queries), 0)[0]  # which uploads the model too
    on_cpu = predicting_on_cpu = np.nan
    violation = kkt_violation(model, X, y)
    if not options.no_cpu:
        on_cpu = best_time(lambda: machine().fit(X, y), 0)[0]
        predicting_on_cpu = best_time(lambda: model.set_params(device="cpu").predict(queries), 0)[0]
    print(
        f"{name:<11} {len(X):>9,} x {X.shape[1]:<4} {len(model.support_):>8,} {seconds:7.2f} "
        f"{on_cpu:7.1f} {on_cpu / seconds:6.1f}x {host_share:5.0%} {violation:9.2e} "
        f"{predicting:9.2f} {predicting_on_cpu:7.1f} {predicting_on_cpu / predicting:6.1f}x"
    )
    assert violation <= model.tol


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", default=["tile", *FITS])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--data", help="its classes must be two, and its last rows are the queries")
    parser.add_argument("--no-cpu", action="store_true", help="leave out the slow part")
    options = parser.parse_args()
    card, start = find_card(options.device), time.perf_counter()
    torch.cuda.set_device(card.place)
    print(f"{card.name}, and {thread_count(None)} threads with {Context.start(1).isa.name}")
    for features in (8, 784) if "tile" in options.jobs else ():
        ours, unfused = tile_rates(features, card)
        rates = f"{ours:.3g} values/s, unfused {unfused:.3g}"
        print(f"tile, {features} features: {rates}, {ours / unfused:.1f}x")
    print(
        "job              rows x width  vectors   fit s   CPU s   ratio  host       KKT "
        "predict s   CPU s   ratio"
    )
    if options.data:
        with np.load(options.data) as file:
            race("file", SVC, file["X"], file["y"], file["X"][-QUERIES:], options)
    for name in [] if options.data else filter(FITS.get, options.jobs):
        machine, rows, features = FITS[name]
        X, y = noisy(rows + QUERIES, features)
        race(
            name, machine, X[:rows], y[:rows] > 0 if machine is SVC else y[:rows], X[rows:], options
        )
    print(f"{time.perf_counter() - start:.0f} s in all")


if __name__ == "__main__":
    main()
