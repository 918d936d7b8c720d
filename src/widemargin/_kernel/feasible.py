"""The values of nu that a set of weights allows."""

import numpy as np

from widemargin._common.task import Examples, Task
from widemargin._core import MachineKind
from widemargin._kernel.settings import Machine

LEAST_ONE_CLASS_SUM = 1e-250  # of the coefficients


def largest_feasible_nu(task: Task) -> tuple[float, int, int]:
    """For nu classification, with the lightest and the heaviest class, whose pair sets it."""
    totals = np.bincount(task.labels, task.row_weights())
    light, heavy = int(np.where(totals > 0, totals, np.inf).argmin()), int(totals.argmax())
    return float(2 * totals[light] / (totals[light] + totals[heavy])), light, heavy


def refuse_infeasible(machine: Machine, examples: Examples) -> None:
    tasks, classes = examples.tasks, examples.classes
    if machine.kind == MachineKind.one_class:
        if machine.nu * tasks[0].weights.sum() < LEAST_ONE_CLASS_SUM:
            raise ValueError(
                f"nu * sum(sample_weight) is below {LEAST_ONE_CLASS_SUM:g}, so the decision "
                "values would underflow float64. Scale the weights up; that changes no prediction."
            )
    elif machine.kind == MachineKind.nu_svc and classes is not None:
        limits = [largest_feasible_nu(task) for task in tasks]
        largest, light, heavy = min(limits)
        if machine.nu > largest * (1 + 1e-12):
            unit = 10.0 ** (np.floor(np.log10(largest)) - 5)
            shown = np.floor(largest / unit * (1 + 1e-13)) * unit  # rounded down, so it works
            where = f" for label {limits.index(min(limits))}" if len(limits) > 1 else ""
            raise ValueError(
                f"nu={machine.nu} is infeasible{where}: class {classes.labels[light]} has "
                f"too little weight beside class {classes.labels[heavy]}. The largest "
                f"feasible nu is {shown:.6g}; class_weight='balanced' allows any."
            )
