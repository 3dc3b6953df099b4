"""The `ddl-explore` command: parse, call, print."""

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter
from pydantic import ValidationError

from ddl_explore import __version__
from ddl_explore.cli import app, download, inspect, phenotyping, relabelling
from ddl_explore.cli.common import with_lists_split
from ddl_explore.core.errors import explain
from ddl_explore.core.process import collect_garbage_rarely
from ddl_explore.ehr.design import Design
from ddl_explore.ehr.settings import ExperimentSettings, TrainSettings
from ddl_explore.ehr.source_settings import ColumnMapping
from ddl_explore.waveforms.settings import RelabelSettings

commands = App(
    name="ddl-explore",
    help="Phenotyping from coded visits, and relabelling of waveforms.",
    version=__version__,
    help_format="plaintext",
    result_action="return_value",
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
)
for command in (
    app.app,
    inspect.inspect,
    phenotyping.train,
    phenotyping.predict,
    phenotyping.experiment,
    download.download,
    relabelling.relabel,
    relabelling.compare,
):
    commands.command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Every failure is one message on standard error."""
    collect_garbage_rarely()
    models = (ColumnMapping, Design, TrainSettings, ExperimentSettings, RelabelSettings)
    words = with_lists_split(sys.argv[1:] if arguments is None else arguments, models)
    try:
        return commands(words, exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        cause = error.__cause__
        message = explain(cause) if isinstance(cause, ValidationError) else str(error)
    except KeyboardInterrupt:
        message = "Stopped."
    except Exception as error:
        message = explain(error)
    print(f"Error: {message}", file=sys.stderr)
    return 1
