"""How a fit ended: the solvers' reports, ``report_``, warnings and errors."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from widemargin._common.types import Bools, Floats
from widemargin._core import REPORT, Status, are_finite

# The core's records, one for each problem; see csrc/base/report.h.
Reports: TypeAlias = NDArray[np.void]
PublicReport: TypeAlias = np.recarray[Any, Any]

IMPORTED = max(Status) + 1  # solved by another library
STATUSES = {status.name: int(status) for status in sorted(Status)} | {"imported": IMPORTED}
OBJECTIVES = ("primal_objective", "dual_objective", "duality_gap")
SCORES_OVERFLOW = "The decision values overflow: X is far beyond the training scale."

# Why a fit stopped short, and what to try. {scale} is the size of the largest of {values}.
STATUS_HINTS = {
    Status.max_iter: "it reached max_iter. Raise max_iter, scale the features, or lower C",
    Status.max_time: "it reached max_time. Raise max_time, or fit again with warm_start=True",
    Status.stalled: (
        "progress stalled, as the problem is ill-conditioned ({values} reach {scale:.1g}). "
        "Scale the features, lower C, or raise tol"
    ),
    Status.imprecise: (
        "rounding in float64 may exceed tol at this scale ({values} reach {scale:.1g}). "
        "Scale the features and targets, lower C or the weights, or raise tol"
    ),
    Status.no_margin: (
        "the classes overlap so much at this nu that there is no margin, or one too thin to find "
        "in a reasonable time, so the predictions are unreliable. Raise nu, or try another kernel "
        "or gamma; with max_time or max_iter set, a thin margin is pursued up to that limit"
    ),
}


class NotSeparableError(ValueError):
    """``C=inf`` asks for a model that fits every row, and there is none."""

    __module__ = "widemargin"


def blank_reports(problems: int, steps: Any = 0) -> Reports:
    """Those of a model that was solved elsewhere: nothing is measured."""
    reports = np.zeros(problems, REPORT)
    for name in ("kkt_violation", *OBJECTIVES):
        reports[name] = np.nan
    reports["status"], reports["steps"] = IMPORTED, steps
    return reports


def status_names(reports: Reports) -> NDArray[np.str_]:
    names: NDArray[np.str_] = np.array(list(STATUSES))[reports["status"]]
    return names


def stopped_short(reports: Reports) -> Bools:
    short: Bools = (reports["status"] != Status.optimal) & (reports["status"] != IMPORTED)
    return short


def relative_gaps(reports: Reports) -> Floats:
    """The duality gaps over the primal objectives; 1 where a hard margin is not yet met."""
    gaps, primal = reports["duality_gap"], np.abs(reports["primal_objective"])
    ratios: Floats = np.where(np.isnan(gaps), np.nan, gaps > 0)
    np.divide(gaps, primal, out=ratios, where=(primal > 0) & np.isfinite(primal))
    return ratios


def public_report(reports: Reports, measure: Mapping[str, Floats], *more: str) -> PublicReport:
    """`measure` is the column that ``tol`` bounds, by its name."""
    rest = {name: reports[name] for name in (*OBJECTIVES, "steps", *more)}
    columns = {"status": status_names(reports), **measure, **rest}
    dtype = [(name, column.dtype) for name, column in columns.items()]
    report: PublicReport = np.rec.fromarrays([*columns.values()], dtype)
    report.setflags(write=False)
    return report


def shortfalls(
    reports: Reports, subject: str, tol: float, values: str, time_hint: str = ""
) -> list[str]:
    """One message for each way in which some problems stopped short of `tol`."""
    messages = []
    for code in sorted(set(reports["status"].tolist()) - {Status.optimal}):
        short = reports[reports["status"] == code]
        where = f" on {len(short)} of {len(reports)} problems" if len(reports) > 1 else ""
        reason = STATUS_HINTS[code].format(values=values, scale=short["kernel_scale"].max())
        hint = time_hint if code == Status.max_time else ""
        messages.append(f"{subject} did not reach tol={tol:g}{where}: {reason}.{hint}")
    return messages


def first_unbounded(reports: Reports) -> tuple[int, float] | None:
    """The first problem that no model fits, and the widest margin that it might have."""
    statuses = reports["status"].tolist()
    if Status.unbounded not in statuses:
        return None
    problem = statuses.index(Status.unbounded)
    norm = float(reports["norm_bound"][problem])
    return problem, 1 / norm if norm > 0 else np.inf


def refuse_overflow(*parts: Floats) -> None:
    if not all(map(are_finite, parts)):
        raise ValueError(
            "The model overflows float64 at this scale. Scale the features and targets, or "
            "lower C or the weights."
        )


def finite_scores(scores: Floats) -> Floats:
    if not are_finite(scores):
        raise ValueError(SCORES_OVERFLOW)
    return scores
