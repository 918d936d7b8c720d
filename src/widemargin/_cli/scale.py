"""``widemargin scale``. One pass measures and checks the rows, and a second writes them."""

import sys
import warnings
from argparse import Namespace

import numpy as np

from widemargin._cli.data import about, check_output, data_blocks
from widemargin._cli.sources import open_data
from widemargin._common.types import Floats
from widemargin._core import Scaler, Survey
from widemargin._libsvm.ranges import Ranges, read_ranges, write_ranges


def run(options: Namespace) -> None:
    _check(options)
    path, survey, saved = options.data_file, Survey(), None
    if options.restore_file:
        with about(options.restore_file):
            saved = read_ranges(options.restore_file)
    with about(path), open_data(path, rewinds=True) as file:
        for rows in data_blocks(file, path, False):
            survey.add(rows.leading, rows.entries)
        ranges = _ranges(options, survey, saved)
        scaler = Scaler(ranges, survey)
        if options.save_file:
            write_ranges(ranges, options.save_file)
        file.seek(0)
        for rows in data_blocks(file, path, sys.stdout.isatty()):
            scaler.write(rows.leading, rows.entries, sys.stdout.buffer)
    if (written := scaler.written()) > (stored := survey.stored()):
        advice = "-l 0 keeps zeros at zero, if no value is negative"
        warnings.warn(f"the {stored} stored values became {written}; {advice}", stacklevel=1)


def _check(options: Namespace) -> None:
    if options.lower >= options.upper:
        raise ValueError("the lower limit (-l) must be below the upper (-u)")
    if options.target_limits and options.target_limits[0] >= options.target_limits[1]:
        raise ValueError("the lower limit of -y must be below the upper")
    if options.save_file and options.restore_file:
        raise ValueError("-s and -r cannot be used together")
    if options.save_file:
        check_output(options.save_file, options.data_file)


def _ranges(options: Namespace, survey: Survey, saved: Ranges | None) -> Ranges:
    features = _varying(survey.features())
    targets = options.target_limits and (options.target_limits, survey.labels())
    if saved is None:
        return Ranges((options.lower, options.upper), features, targets)
    known = _varying(saved.features)[:, 0]
    if len(unknown := np.setdiff1d(features[:, 0], known, assume_unique=True)) > 0:
        warnings.warn(
            f"{options.restore_file} has no range for {len(unknown)} of the features in "
            f"{options.data_file} (first: index {unknown[0]:.0f}), so they are left out",
            stacklevel=1,
        )
    return saved._replace(targets=saved.targets or targets)


def _varying(features: Floats) -> Floats:
    return features[features[:, 1] != features[:, 2]]
