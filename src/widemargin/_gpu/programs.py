# mypy: disable-error-code="no-untyped-def, no-untyped-call"
"""The Triton programs: one fused tile for every kernel and precision, and sums of its values.

    K(x, z) = link(scale * metric(x, z) + bias(x) + bias(z))

As on the CPU, the x are *positions* and the z are *terms*. Both come as lists of row numbers.
"""

import triton
import triton.language as tl


@triton.jit
def _dot(x, z, width, chunks, sums, SPLIT: tl.constexpr, F: tl.constexpr):
    """With SPLIT, a row is `width` high halves in float16 and then as many low ones."""
    x = x[:, None] + tl.arange(0, F)[None, :]
    z = z[None, :] + tl.arange(0, F)[:, None]
    if SPLIT:  # the small products go first, so that the tensor cores cut off little of their sum
        for chunk in range(chunks):
            sums = tl.dot(tl.load(x + chunk * F), tl.load(z + width + chunk * F), sums)
            sums = tl.dot(tl.load(x + width + chunk * F), tl.load(z + chunk * F), sums)
    for chunk in range(chunks):
        sums = tl.dot(tl.load(x + chunk * F), tl.load(z + chunk * F), sums, out_dtype=sums.dtype)
    return sums


@triton.jit
def _distance(x, z, chunks, sums, METRIC: tl.constexpr, F: tl.constexpr):
    for chunk in range(chunks):
        for f in tl.static_range(F):
            a, b = tl.load(x + chunk * F + f)[:, None], tl.load(z + chunk * F + f)[None, :]
            if METRIC == "squared_distance":
                sums += (a - b) * (a - b)
            elif METRIC == "manhattan":
                sums += tl.abs(a - b)
            else:
                tl.static_assert(METRIC == "chi2")
                sums += (a - b) * ((a - b) / tl.where(a + b > 0, a + b, 1))
    return sums


@triton.jit
def _link(x, degree, LINK: tl.constexpr):
    if LINK == "exp2":
        if x.dtype == tl.float64:  # only here can a distance overflow, which leaves a NaN
            x = tl.where(x > -2000, x, -2000)
        x = tl.exp2(x)
    elif LINK == "tanh":  # it rounds to 1 from 20 on
        x = 1 - 2 / (tl.exp(2 * tl.where(x > 20, 20, x)) + 1)
    elif LINK == "power":
        base, rest = x, degree // 2
        x = tl.where(degree % 2 == 1, base, 1)
        while rest > 0:
            base *= base
            x = tl.where(rest % 2 == 1, x * base, x)
            rest //= 2
    else:
        tl.static_assert(LINK == "identity")
    return x


@triton.jit(do_not_specialize=["x_count", "z_count", "chunks", "lanes", "turns", "degree"])
def tile(
    out,
    weights,
    scale,
    x_values,
    x_units,
    x_biases,
    x_list,
    x_count,
    z_values,
    z_units,
    z_biases,
    z_list,
    z_count,
    width,
    chunks,
    lanes,
    turns,
    degree,
    METRIC: tl.constexpr,
    LINK: tl.constexpr,
    NARROW: tl.constexpr,
    P: tl.constexpr,
    T: tl.constexpr,
    F: tl.constexpr,
):
    """out[term, position] = K; or with weights, out[lane, position] = the lane's weights @ K.

    A program has P positions. Its lane takes every `lanes`-th T terms, F features at a time.
    """
    FILL: tl.constexpr = weights is None
    SPLIT: tl.constexpr = x_units is not None
    stride = 2 * width if SPLIT else width
    lane = tl.program_id(0) % lanes
    p = tl.program_id(0) // lanes * P + tl.arange(0, P)
    # Past the end of a list, its first row stands in, and the result is left out.
    x_rows, z_first = tl.load(x_list + p, p < x_count, tl.load(x_list)), tl.load(z_list)
    x, x_bias, factor = (
        x_values + x_rows.to(tl.int64) * stride,
        tl.load(x_biases + x_rows),
        tl.load(scale),
    )
    if SPLIT:
        factor = (factor * tl.load(x_units + x_rows))[:, None]
    total = tl.zeros([P], tl.float64)
    for turn in range(turns):
        t = (turn * lanes + lane) * T + tl.arange(0, T)
        z_rows = tl.load(z_list + t, t < z_count, z_first)
        z, values = z_values + z_rows.to(tl.int64) * stride, tl.zeros([P, T], x_bias.dtype)
        if METRIC == "dot":
            values = _dot(x, z, width, 1 if NARROW else chunks, values, SPLIT, F)
        else:
            values = _distance(x, z, chunks, values, METRIC, F)
        if SPLIT:
            values *= tl.load(z_units + z_rows)[None, :]
        biases = x_bias[:, None] + tl.load(z_biases + z_rows)[None, :]
        values = _link(values * factor + biases, degree, LINK)
        if FILL:
            places = out + t.to(tl.int64)[None, :] * x_count + p[:, None]
            tl.store(places, values, (t < z_count)[None, :] & (p < x_count)[:, None])
        else:
            weight = tl.load(weights + t, t < z_count, 0)
            total += tl.sum(values * weight[None, :], 1).to(tl.float64)
    if not FILL:
        tl.store(out + lane.to(tl.int64) * x_count + p, total, p < x_count)


@triton.jit(do_not_specialize=["count", "functions"])
def combine(
    out, values, count, coefficients, vectors, starts, functions, P: tl.constexpr, T: tl.constexpr
):
    """out[position, function] = (CSR coefficients @ values[vector, position]), in a fixed order."""
    function = tl.program_id(0) % functions
    p = tl.program_id(0) // functions * P + tl.arange(0, P)
    first, end = tl.load(starts + function), tl.load(starts + function + 1)
    sums = tl.zeros([T, P], tl.float64)
    while first < end:
        t = first + tl.arange(0, T)
        places = (
            values + tl.load(vectors + t, t < end, 0).to(tl.int64)[:, None] * count + p[None, :]
        )
        block = tl.load(places, (t < end)[:, None] & (p < count)[None, :], 0)
        sums += tl.load(coefficients + t, t < end, 0)[:, None] * block
        first += T
    tl.store(out + p.to(tl.int64) * functions + function, tl.sum(sums, 0), p < count)
