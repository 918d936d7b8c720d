"""``widemargin run``: an unchanged script or module, under ``patch_sklearn``."""

import argparse
import os
import runpy
import sys
from collections.abc import Sequence


def run(words: Sequence[str]) -> int:
    """The script's errors and its exit pass through, as they would under ``python``."""
    parser = argparse.ArgumentParser(
        "widemargin run",
        usage="%(prog)s [-m] script [argument ...]",
        description="Run a Python script, with sklearn.svm giving widemargin's machines.",
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="script names a module")
    parser.add_argument("script")
    own = 2 if list(words[:1]) == ["-m"] else 1  # all later words are the script's
    options = parser.parse_args(words[:own])
    if not options.is_module and not os.path.exists(options.script):
        parser.error(f"{options.script}: No such file or directory")

    from widemargin._interop.patch import patch_sklearn  # slow, so after the checks

    patch_sklearn()
    sys.argv = [options.script, *words[own:]]
    if not sys.flags.safe_path:  # python puts the script's folder first, and has put ours there
        folder = os.path.dirname(os.path.realpath(options.script))
        sys.path[0] = os.getcwd() if options.is_module else folder
    if options.is_module:
        runpy.run_module(options.script, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(os.path.abspath(options.script), run_name="__main__")
    return 0
