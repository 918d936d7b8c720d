"""The command line: LIBSVM's svm-train, svm-predict and svm-scale. See docs/command-line.md."""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from widemargin._cli.arguments import parse
from widemargin._cli.run import run

# As a shell reports a death by SIGINT and by SIGPIPE.
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. Each error or warning is one line."""
    words = sys.argv[1:] if argv is None else list(argv)
    if words[:1] == ["run"]:  # a script's arguments, errors and warnings are its own
        return run(words[1:])
    options = parse(words)

    def say(message: object) -> None:
        print(f"widemargin {options.command}:", *str(message).splitlines(), file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            import_module(f"{__name__}.{options.command}").run(options)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as under `| head`. Python would try again to flush as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else error)
    except (ValueError, MemoryError) as error:
        say(str(error) or "out of memory")
    else:
        return 0
    return 1
