"""The list of commands."""

from cyclopts import App, Parameter

from wienervox.cli.check import check
from wienervox.cli.evaluate import evaluate

app = App(
    name="wienervox",
    help="Speaker recognition that you train on your own audio.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)
for order, command in enumerate((check, evaluate)):
    app.command(command, sort_key=order)
