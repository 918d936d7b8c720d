"""Runs test code in a fresh interpreter, for what would spoil this one."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or forks")

PRELUDE = f"""
import os, resource, signal, sys, threading, time, warnings
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from contextlib import suppress
import numpy as np
from tests.support.samples import *
import widemargin

def status(field):
    words = open("/proc/self/status").read().split()
    return int(words[words.index(field + ":") + 1])

def leave_address_space(megabytes):
    limit = status("VmSize") * 1024 + int(megabytes * 2**20)
    resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
"""


def run_python(code, timeout=300, *, prelude=PRELUDE, status=0, **environment):
    """Return what the code prints. It must end in time, and with this status."""
    command = [sys.executable, "-c", prelude + dedent(code)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=timeout, env=os.environ | environment
    )
    assert done.returncode == status, done.stderr
    return done.stdout
