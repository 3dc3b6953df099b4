"""Starting the Streamlit app."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

_PORT = Parameter(validator=validators.Number(gte=1, lte=65535))


def app(*, port: Annotated[int | None, _PORT] = None, browser: bool = True) -> int:
    """Open the app in your browser. It can be reached from this machine only.

    Parameters
    ----------
    port
        By default 8501, or the next free one.
    browser
        Open a browser tab.
    """
    package = Path(__file__).parents[1]
    # A wheel carries the app inside the package. A checkout has it at the top.
    script = (package / "_app" if (package / "_app").is_dir() else package.parent) / "app.py"
    command = [sys.executable, "-m", "streamlit", "run", str(script), "--server.address=127.0.0.1"]
    command += [f"--server.headless={not browser}", *([f"--server.port={port}"] if port else [])]
    with subprocess.Popen(command, env=os.environ | {"PYTHONSAFEPATH": "1"}) as server:
        signal.signal(signal.SIGTERM, lambda *_: server.terminate())
        try:
            return server.wait()
        except KeyboardInterrupt:
            server.terminate()
            return 0
