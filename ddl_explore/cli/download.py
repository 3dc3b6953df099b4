"""Fetching public data."""

import ddl_explore as ddl
from ddl_explore.cli.common import print_notes
from ddl_explore.workspace.open_data import OPEN_DATA, OpenName


def download(name: OpenName, /) -> None:
    """Download a public data set, check it, and print its folder.

    Parameters
    ----------
    name
        Which one.
    """
    with ddl.progress_bar() as progress:
        folder = ddl.download(name, progress=progress)
    print_notes([f"Licence: {OPEN_DATA[name].licence}.", f"Cite: {OPEN_DATA[name].citation}"])
    print(folder)
