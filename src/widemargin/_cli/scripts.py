"""``widemargin-train`` and the like, for tools that take the path of a program."""

import sys

from widemargin._cli import main


def train() -> int:
    return main(["train", *sys.argv[1:]])


def predict() -> int:
    return main(["predict", *sys.argv[1:]])


def scale() -> int:
    return main(["scale", *sys.argv[1:]])
