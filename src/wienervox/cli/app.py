"""The list of commands."""

from collections.abc import Callable

from cyclopts import App, Parameter

from wienervox.cli.check import check
from wienervox.cli.compare import compare, demo
from wienervox.cli.evaluate import evaluate
from wienervox.cli.score import embed, score
from wienervox.cli.train import calibrate, train

app = App(
    name="wienervox",
    help="Speaker recognition that you train on your own audio.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)
_COMMANDS: list[Callable[..., None]] = [demo, check, compare, train, score, evaluate, embed, calibrate]
for order, command in enumerate(_COMMANDS):
    app.command(command, sort_key=order)
