"""What surrounds every page."""

import sys
import traceback
from importlib import resources
from pathlib import Path
from typing import Any

import streamlit as st
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Route

from ddl_explore.core.errors import DDLError, explain
from ddl_explore.ui.text import notice


def _plotly_script(_: Request) -> FileResponse:
    """The installed Plotly's own copy, so that nothing is fetched from outside."""
    return FileResponse(str(resources.files("plotly") / "package_data" / "plotly.min.js"))


ROUTES = [Route("/plotly.min.js", _plotly_script)]


def dress(assets: Path) -> None:
    st.set_page_config(page_title="DDL Explore", page_icon=assets / "logo.svg", layout="wide")
    st.logo(assets / "logo.svg")
    st.html(assets / "style.css")


def run(page: Any) -> None:
    """Run a page, and explain any error there. Its text may quote patients, so is not logged."""
    try:
        page.run()
    except Exception as error:
        show_error(error)


def show_error(error: Exception) -> bool:
    notice(explain(error), "error")
    if not isinstance(error, DDLError | ValidationError | OSError):
        print(f"Traceback of a {type(error).__name__}:", file=sys.stderr)
        traceback.print_tb(error.__traceback__)
    return True
