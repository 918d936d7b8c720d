"""The command line: LIBSVM's svm-train, svm-predict and svm-scale. See docs/command-line.md."""

import os
import sys
import warnings
from collections.abc import Sequence

from widemargin._cli import predict, scale, train
from widemargin._cli.arguments import parse

COMMANDS = {"train": train.run, "predict": predict.run, "scale": scale.run}
# As a shell reports a death by SIGINT and by SIGPIPE.
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. Each error or warning is one line."""
    options = parse(sys.argv[1:] if argv is None else argv)

    def say(message: object) -> None:
        print(f"widemargin {options.command}:", *str(message).splitlines(), file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            COMMANDS[options.command](options)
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
