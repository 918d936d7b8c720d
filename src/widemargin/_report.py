"""How a fit ended: ``report_``, warnings and errors."""

import warnings
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

# The core's records; see csrc/base/report.h.
RawReports: TypeAlias = NDArray[np.void]
Report: TypeAlias = np.recarray[Any, Any]

STATUSES = (
    "optimal",
    "max_iter",
    "max_time",
    "stalled",
    "imprecise",
    "no_margin",
    "unbounded",
    "skipped",
)
MEASURES = ("kkt_violation", "primal_objective", "dual_objective", "duality_gap")
REPORT = np.dtype([("status", "U9"), *((name, "f8") for name in MEASURES), ("steps", "i8")])

# Why a fit stopped short, and what to try. {scale} is the size of the largest kernel value.
ADVICE = {
    "max_iter": "it reached max_iter. Raise max_iter, or scale the features",
    "max_time": "it reached max_time. Raise max_time, or fit again with warm_start=True",
    "stalled": (
        "progress stalled, as the problem is ill-conditioned (kernel values reach {scale:.1g}). "
        "Scale the features, lower C, or raise tol"
    ),
    "imprecise": (
        "rounding in float64 exceeds tol at this scale (kernel values reach {scale:.1g}). "
        "Scale the features and targets, lower C or the weights, or raise tol"
    ),
    "no_margin": (
        "there is no margin to speak of at this nu, so the predictions are close to arbitrary. "
        "Raise nu, or try another kernel or gamma"
    ),
}


class NotSeparableError(ValueError):
    """``C=inf`` asks for a model that fits every row, and there is none."""


def with_status(reports: RawReports, status: str) -> NDArray[np.intp]:
    return np.flatnonzero(reports["status"] == STATUSES.index(status))


def public_report(reports: RawReports) -> Report:
    report = np.empty(len(reports), REPORT)
    report["status"] = np.array(STATUSES)[reports["status"]]
    for name in (*MEASURES, "steps"):
        report[name] = reports[name]
    return report.view(np.recarray)


def shortfalls(
    reports: RawReports, subject: str, tol: float, advice: Mapping[str, str] = ADVICE
) -> list[str]:
    """One message for each way in which some problems stopped short of `tol`."""
    messages = []
    for code in sorted(set(reports["status"].tolist()) - {0}):
        short = reports[reports["status"] == code]
        where = f" on {len(short)} of {len(reports)} problems" if len(reports) > 1 else ""
        reason = advice[STATUSES[code]].format(scale=short["kernel_scale"].max())
        messages.append(f"{subject} did not reach tol={tol:g}{where}: {reason}.")
    return messages


def warn_of(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, ConvergenceWarning, stacklevel=4)  # the caller of fit


def not_separable(first: object, second: object, norm_bound: float) -> NotSeparableError:
    bound = 1 / norm_bound if norm_bound > 0 else np.inf
    return NotSeparableError(
        f"Classes {first} and {second} cannot be separated with this kernel: their margin is at "
        f"most {bound:.2g}. Use a finite C, which allows for errors, or another kernel."
    )
