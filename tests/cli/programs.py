"""What the tests of the command line run and read."""

import sys
from pathlib import Path

from tests.support.libsvm_tools import libsvm

MODULE = [sys.executable, "-m", "widemargin"]


def theirs(command):
    return libsvm(*command.split())


def read(name):
    return Path(name).read_text()
