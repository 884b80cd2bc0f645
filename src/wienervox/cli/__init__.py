"""The ``wienervox`` command. Each command parses, calls one library function and prints.

Command modules import the library inside their functions, so that ``--help`` stays quick.
"""

import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from wienervox.errors import WienervoxError
from wienervox.progress import show_progress


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return the exit status: 0 when the job was done, 2 for wrong usage, otherwise 1."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # saves starting pools that would never be used
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may hold what the terminal cannot show
    from cyclopts import CycloptsError

    from wienervox.cli.app import app

    # Standard input with a channel or a span, as in -:B, would be taken for an option.
    words = [re.sub(r"^-(?=[:@])", "/dev/stdin", word) for word in (sys.argv[1:] if arguments is None else arguments)]

    try:
        with show_progress():
            app(words, exit_on_error=False, print_error=False, result_action="return_value")
    except CycloptsError as error:
        print(f"error: {error}\nTry 'wienervox --help'.", file=sys.stderr)
        return 2
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (WienervoxError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("error: Out of memory. Use fewer Gaussians, a lower rank or fewer --jobs.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
    return 0


def run() -> NoReturn:
    """``main`` as a whole process, which spends no time on collecting the objects that imports make."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)
