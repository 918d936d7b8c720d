"""Pictures of models, losses, margins, searches and explanations. Needs the extra ``plot``.

Each function draws on ``ax``, or on a new figure, and returns those axes.
"""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "widemargin.plot needs matplotlib: pip install 'widemargin[plot]'", name=error.name
    ) from error

from widemargin.plot._boundary import decision_boundary
from widemargin.plot._explanation import explanation
from widemargin.plot._margins import hinge_loss, margins
from widemargin.plot._scores import search_scores

__all__ = ["decision_boundary", "explanation", "hinge_loss", "margins", "search_scores"]
