"""Fits with solver options that no parameter reaches."""

from widemargin._core import Method
from widemargin._estimators.base import fit_with, in_memory, record_of


def fit(model, X, y=None, sample_weight=None, **options):
    """`options` are `overrides` for a kernel machine, or the name of a linear one's `method`."""
    if "method" in options:
        options["method"] = Method[options["method"]]

    def make_trainer(draft, settings, context):
        settings = settings._replace(options=settings.options._replace(**options))
        return in_memory(X, y, sample_weight)(draft, settings, context)

    return fit_with(model, make_trainer)


def multipliers(model):
    """Of a linear machine that was fitted with warm_start=True."""
    return record_of(model).dual[0].toarray()
