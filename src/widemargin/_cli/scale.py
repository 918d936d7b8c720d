"""``widemargin scale``. One pass measures and checks the rows, and a second writes them."""

import sys
import warnings
from argparse import Namespace

from widemargin._cli.data import about, check_output, open_data, read_blocks
from widemargin._common.atomic import replacing
from widemargin._common.context import Context
from widemargin._core import Scaler
from widemargin._libsvm.models import DECODING


def run(options: Namespace) -> None:
    path, limits = options.data_file, (options.lower, options.upper)
    if any(lower >= upper for lower, upper in (limits, options.target_limits or limits)):
        raise ValueError("each lower limit (-l, -y) must be below its upper limit")
    if options.save_file and options.restore_file:
        raise ValueError("-s and -r cannot be used together")
    scaler, context = Scaler(), Context.start(options.jobs)
    if options.save_file:
        check_output(options.save_file, path)
    if options.restore_file:
        with about(options.restore_file), open(options.restore_file, **DECODING) as saved:
            scaler.restore(saved.read(), context)

    with about(path), open_data(path, rewinds=True) as file:
        for rows in read_blocks(file, path, context, options.verbose):
            scaler.measure(rows.y, rows.entries)
        if unknown := scaler.prepare(limits, options.target_limits):
            lack = f"{options.restore_file} has no range for {len(unknown)} of the features"
            warnings.warn(f"{lack} (first: index {unknown[0]}), so they are left out", stacklevel=1)
        if options.save_file:
            with replacing(options.save_file) as output:
                output.write(scaler.ranges())
        file.seek(0)
        for rows in read_blocks(file, path, context, options.verbose and not sys.stdout.isatty()):
            scaler.write(rows.y, rows.entries, sys.stdout.buffer, context)
    if scaler.written > scaler.stored:
        growth = f"the {scaler.stored} stored values became {scaler.written}"
        warnings.warn(f"{growth}; -l 0 keeps zeros at zero, if no value is negative", stacklevel=1)
