"""Every pickle names ``widemargin.io._pickles.blank``, so this module never moves."""

from widemargin._estimators.base import blank

__all__ = ["blank"]
