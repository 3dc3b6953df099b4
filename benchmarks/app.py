"""What the user waits for in the app, in Chromium without WebGL, on MIT-BIH and the UCI data."""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import ddl_explore as ddl
from benchmarks.common import MITDB, SEVERITY, UCI, measured_command, report, tenfold, timed
from ddl_explore.workspace.phenotyping import TrainStep, add_visits
from ddl_explore.workspace.recordings import add_recordings
from ddl_explore.workspace.relabelling import RelabelStep
from tests.browser import App, Server, chromium

PAGES = (
    "Load visits",
    "Define the study",
    "Train",
    "Prototypes",
    "Results",
    "Patients",
    "Experiments",
    "Load recordings",
    "Build the map",
    "Review",
    "Timeline",
    "Audit",
    "Did it help?",
    "Export",
)
# Times, inside the browser, from an input event to the frame that shows the new waveforms.
_STOPWATCH = """kind => {
    const bench = document.querySelector('.bench');
    window.waited = new Promise(done => addEventListener(kind, ({ timeStamp }) => {
        const watcher = new MutationObserver(() => {
            watcher.disconnect();
            requestAnimationFrame(() => done(performance.now() - timeStamp));
        });
        watcher.observe(bench, { attributeFilter: ['data-token'] });
    }, { once: true, capture: true }));
}"""


def response(app: App, kind: str, act: Callable[[], None]) -> float:
    app.ready()
    app.page.evaluate(_STOPWATCH, kind)
    act()
    return float(app.page.evaluate("window.waited")) / 1000


def review_times(app: App, case: str) -> list[dict[str, Any]]:
    app.open("review")
    press = partial(app.page.keyboard.press, "1")
    rows = [
        {"case": f"A decision, {case}", "seconds": response(app, "keydown", press)}
        for _ in range(20)
    ]
    for share in (0.1, 0.3, 0.5, 0.7, 0.9):
        app.ready()
        angles = np.linspace(0, 2 * np.pi, 30)[:-1]
        app.drag(share * app.map_view()[3] * np.column_stack([np.cos(angles), np.sin(angles)]))
        rows.append(
            {"case": f"A lasso, {case}", "seconds": response(app, "pointerup", app.page.mouse.up)}
        )
    return rows


def page_switch(app: App, title: str) -> float:
    app.go("Home")
    start = time.perf_counter()
    app.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title, exact=True).click()
    app.page.wait_for_function(
        """() => !document.querySelector('[data-stale=true], #ddl-explore')
            && document.querySelector('[data-test-script-state=notRunning]')
            && (document.querySelector('.js-plotly-plot')
                || !document.querySelector('.stPlotlyChart, .bench'))"""
    )
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Server(home) as server, chromium() as browser:
        app, workspace = App(browser, server), ddl.Workspace(Path(home, "workspace"))
        rows: list[dict[str, Any]] = []
        demos: dict[str, Callable[[], object]] = {
            "Try a synthetic cohort": partial(app.sees, "Prototype 1"),
            "Try a synthetic ECG": app.ready,
        }
        for demo, finished in demos.items():
            app.open()
            rows.append(
                {"case": demo, "seconds": timed(partial(app.click, demo))[1] + timed(finished)[1]}
            )

        cohort = ddl.read_cohort(UCI)
        design = next(iter(ddl.published_designs(cohort).values()))
        TrainStep(dataset=add_visits(workspace, cohort, "UCI"), design=design).run(workspace)
        recordings = ddl.read_recordings(MITDB)
        settings = ddl.RelabelSettings(symbols=SEVERITY)
        run = RelabelStep(
            dataset=add_recordings(workspace, recordings, "mitdb"), settings=settings
        ).run(workspace)
        app.open()
        for title in PAGES:
            page_switch(app, title)
        rows += [{"case": f"To {title}", "seconds": page_switch(app, title)} for title in PAGES]
        rows += review_times(app, "104,513 beats")
        review, rng = ddl.open_review(workspace, run), np.random.default_rng(0)
        for screen in [
            review.select(np.arange(row, row + 5)) for row in rng.integers(104_000, size=10_000)
        ]:
            review.accept(screen)
        rows += review_times(app, "after 10,000 decisions")

        report("Seconds", rows)

        large = add_recordings(workspace, tenfold(recordings), "tenfold")
        sizes = {"104,513 beats": str(workspace.manifest(run).dataset), "1,045,130 beats": large}
        report(
            "From stored records to stored suggestions",
            [
                {
                    "case": case,
                    **measured_command("-m", "benchmarks.app", str(workspace.root), dataset),
                }
                for case, dataset in sizes.items()
            ],
        )
        report("Seconds", review_times(app, "1,045,130 beats"))


def relabel(root: str, dataset: str) -> None:
    """With settings of its own, so that no stage is already there."""
    settings = ddl.RelabelSettings(symbols=SEVERITY[::-1], seed=1)
    RelabelStep(dataset=dataset, settings=settings).run(ddl.Workspace(root))


if __name__ == "__main__":
    relabel(*sys.argv[1:]) if sys.argv[1:] else main()
