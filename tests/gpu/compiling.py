"""Compiles the programs for a card that is not here.

The launches are the product's own, on CPU tensors, with a compiler in place of each program.
"""

from itertools import product
from unittest import mock

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from tests.support.samples import NATIVE_KERNELS
from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.devices import Card
from widemargin._common.sparse import Csr
from widemargin._gpu import programs, scorer
from widemargin._gpu.rows import DeviceRows
from widemargin._gpu.tile import Plan, Tile
from widemargin._kernel.kernels import Kernel

TYPES = {
    torch.int32: "i32",
    torch.float16: "fp16",
    torch.float32: "fp32",
    torch.float64: "fp64",
    torch.int64: "i64",
}
# So large a gamma makes RBF take differences.
KERNELS = [*(Kernel(name, 0.01, 1, 3) for name in NATIVE_KERNELS), Kernel("rbf", 1e9)]


class Compiler:
    """Specialises as Triton does at a launch."""

    def __init__(self, program, capability, compiled):
        self.program, self.compiled = program, compiled
        self.target = GPUTarget("cuda", 10 * capability[0] + capability[1], 32)

    def __getitem__(self, grid):
        return self.launch

    def launch(self, *arguments, **options):
        signature, constants, aligned = {}, {}, {}
        for parameter, value in zip(self.program.params, arguments, strict=True):
            name, is_tensor = parameter.name, torch.is_tensor(value)
            if parameter.is_constexpr or value is None:
                signature[name], constants[name] = "constexpr", value
                continue
            signature[name] = f"*{TYPES[value.dtype]}" if is_tensor else "i32"
            if is_tensor or (not parameter.do_not_specialize and value % 16 == 0):
                aligned[parameter.num,] = [["tt.divisibility", 16]]
        types = sorted(set(signature.values()) - {"constexpr", "i32", "*i32", "*i64"})
        key = " ".join(map(str, [self.program.__name__, *types, *constants.items()]))
        if key not in self.compiled:
            source = ASTSource(self.program, signature, constants, aligned)
            self.compiled[key] = triton.compile(source, self.target, options)


def compile_for(capability, kernels=KERNELS, widths=(16, 32, 64, 128)):
    card, context, compiled = Card("cpu", "absent", capability, 1, 0), Context.start(1), {}
    rows = torch.arange(3, dtype=torch.int32)
    with (
        mock.patch.object(programs, "tile", Compiler(programs.tile, capability, compiled)),
        mock.patch.object(programs, "combine", Compiler(programs.combine, capability, compiled)),
        mock.patch.object(scorer, "check_tile"),
    ):
        for kernel, width in product(kernels, widths):
            X = np.random.default_rng(0).random((3, width))
            plan = Plan(*_core.plan_tile(kernel, X, context))
            tile = Tile(plan, DeviceRows.of(X, plan.centre, plan.dot, card), card)
            tile.evaluate(rows, torch.ones(3, dtype=torch.float64), rows)
            if kernel.name != "linear":  # which never wants float32
                tile.evaluate(rows, torch.ones(3), rows, float32=True)
            several = scorer.DeviceScorer(kernel, X, Csr.identity(3), np.zeros(3), card, context)
            several.evaluate(X, mock.Mock(**{"apply.return_value": X}), context)
    return compiled
