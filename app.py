"""DDL Explore. Start it with `streamlit run app.py`."""

from pathlib import Path

import streamlit as st

from ddl_explore.ui import shell

HERE = Path(__file__).parent
PAGES = {
    "": {"home": "Home"},
    "Phenotyping": {
        "visits": "Load visits",
        "cohort": "Define the study",
        "train": "Train",
        "prototypes": "Prototypes",
        "performance": "Results",
        "patients": "Patients",
        "experiments": "Experiments",
    },
    "Relabelling": {
        "recordings": "Load recordings",
        "map": "Build the map",
        "review": "Review",
        "timeline": "Timeline",
        "audit": "Audit",
        "compare": "Did it help?",
        "export": "Export",
    },
}


def main() -> None:
    shell.dress(HERE / "assets")
    sections = {
        section: [
            st.Page(HERE / "pages" / f"{name}.py", title=title, default=name == "home")
            for name, title in pages.items()
        ]
        for section, pages in PAGES.items()
    }
    shell.run(st.navigation(sections, expanded=True))


# Under a plain script, a deep link to a fresh server would skip this file.
app = st.App(main, routes=shell.ROUTES, on_script_error=shell.show_error)

if __name__ == "__main__":
    main()
