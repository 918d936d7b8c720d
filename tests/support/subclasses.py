"""Subclasses that stored pickles name, so neither they nor this module may move."""

from widemargin import SVC, SVR, LinearSVC


class PicklesItsAttributes:
    """Gives its attributes to pickle without asking its base."""

    def __getstate__(self):
        return dict(vars(self))


class PlainSVC(PicklesItsAttributes, SVC):
    pass


class PlainSVR(PicklesItsAttributes, SVR):
    pass


class PlainLinearSVC(PicklesItsAttributes, LinearSVC):
    pass
