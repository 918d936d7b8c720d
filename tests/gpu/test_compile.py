"""Every program compiles for each kind of card, and fits its shared memory."""

import pytest
import torch

from tests.support.processes import run_python

# In KB: the most that one block may take, by compute capability.
SHARED_MEMORY = {(7, 5): 64, (8, 0): 163, (8, 9): 99, (9, 0): 227}


@pytest.mark.skipif(torch.cuda.is_available(), reason="the card runs them instead")
@pytest.mark.parametrize("capability", SHARED_MEMORY, ids=lambda c: f"sm_{c[0]}{c[1]}")
def test_the_programs_fit(capability):
    output = run_python(
        f"""
        from tests.gpu.compiling import compile_for
        for name, program in compile_for({capability}).items():
            print(program.metadata.shared, name)
        """,
        timeout=1800,
        TRITON_INTERPRET="0",
    )
    sizes = {line: int(line.split()[0]) for line in output.splitlines()}
    assert len(sizes) == 38
    assert not [line for line, size in sizes.items() if size > 1024 * SHARED_MEMORY[capability]]
