"""``widemargin-train`` and the like, for tools that take the path of a program."""

from functools import partial

from widemargin._cli import main

train, predict, scale = (partial(main, command=[name]) for name in ("train", "predict", "scale"))
