"""A study as one HTML file that needs no network, and holds no patient's own row."""

from collections.abc import Iterable
from html import escape

import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from ddl_explore.ehr.results import Study
from ddl_explore.figures.performance import CURVES, scores_for
from ddl_explore.figures.phenotyping import prototype_heatmap
from ddl_explore.figures.style import CONFIG
from ddl_explore.reports.methods import methods, tripod_items
from ddl_explore.reports.parts import CARD_LEGEND, Notes, flow_diagram, prototype_cards, styles

_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:"
)
_LEAST = 5
_STYLE = """
html { background: white; color: #1b1b1b; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1000px; margin: auto; padding: 1rem; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ccc; }
.wide { overflow-x: auto; margin: 1rem 0; }
.dataframe { border-collapse: collapse; font-size: 0.88rem; }
td, th { text-align: left; }
.dataframe :is(td, th) { border-bottom: 1px solid #ddd; padding: 0.2rem 0.7rem; }
.dataframe td + td { white-space: nowrap; }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 0 1.5rem; }
.pair > * { min-width: 0; break-inside: avoid; }
"""


def _text(words: str, tag: str = "p") -> str:
    return f"<{tag}>{escape(words)}</{tag}>"


def _list(items: Iterable[str]) -> str:
    return "<ul>" + "".join(_text(item, "li") for item in items) + "</ul>"


def _table(table: pd.DataFrame) -> str:
    return (
        f'<div class="wide">{table.to_html(index=False, border=0, na_rep="")}</div>'
        if len(table)
        else ""
    )


def _groups(table: pd.DataFrame) -> str:
    """A Table 1, without the groups that are so small that they would describe one person."""
    patients = table.iloc[0, 1:].str.replace(",", "").astype(int)
    small = patients.index[patients < _LEAST]
    left_out = _text(f"Left out, for having under {_LEAST} patients: {', '.join(small)}.")
    return _table(table.drop(columns=small)) + left_out * bool(len(small))


def _figure(figure: go.Figure) -> str:
    return str(
        figure.to_html(config=CONFIG, include_plotlyjs=False, full_html=False, validate=False)
    )


def _results(study: Study) -> list[str]:
    if (tested := study.evaluation) is None:
        return []
    parts = [
        _text("Results", "h2"),
        _text(tested.method),
        _table(tested.table()),
        _table(study.splits.reset_index(names="part")),
    ]
    for outcome in study.model.outputs if study.model.kind != "codes" else ():
        if (scores := scores_for(study, outcome))["label"].nunique() == 2:
            named = f" for '{outcome}'" * (len(study.model.outputs) > 1)
            figures = (
                f"<div>{_text(title + named, 'h3')}{_figure(draw(scores))}</div>"
                for title, draw in CURVES.items()
            )
            parts.append(f'<div class="pair">{"".join(figures)}</div>')
    return [
        *parts,
        _text("By sex and age", "h3"),
        _table(study.subgroups) or _text("The data give neither."),
    ]


def study_report(study: Study, notes: Notes | None = None, *, synthetic: bool = False) -> str:
    """Cohort flow, Table 1, methods, results, prototypes and the TRIPOD+AI items, as HTML."""
    parts = [_text("Phenotyping study", "h1")]
    parts += [_text("The data are synthetic. No real patient is in them.", "h3")] * synthetic
    if tested := study.evaluation:
        parts += [
            _text(f"Outcome: {study.model.outcome}."),
            _text(
                f"{tested.measure} {tested.score()}. {tested.verdict()} "
                f"{tested.unlabelled_verdict()}"
            ),
        ]
    parts += [
        _list(study.notes),
        _text("Cohort", "h2"),
        flow_diagram(study.flow),
        _text("Table 1", "h3"),
        _groups(study.table_one),
    ]
    parts += [_text("Methods", "h2"), *map(_text, methods(study)), *_results(study)]
    if len(study.groups):
        parts += [
            _text("Prototypes", "h2"),
            _text(CARD_LEGEND),
            prototype_cards(study, notes or {}, _LEAST),
            _figure(prototype_heatmap(study)),
        ]
        parts += [_text("Table 1 by prototype", "h3"), _groups(study.table_by_prototype)]
    covered, left = tripod_items(study)
    parts += [
        _text("TRIPOD+AI", "h2"),
        _text("Covered here", "h3"),
        _list(covered),
        _text("For the author to add", "h3"),
        _list(left),
    ]
    parts.append(
        _text(
            "For research only. Small counts can identify patients: check them before you "
            "share this."
        )
    )
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Phenotyping '
        "study</title>"
        '<meta http-equiv="Content-Security-Policy" '
        f'content="{_POLICY}"><style>{_STYLE}{styles()}</style>'
        f"<script>{get_plotlyjs()}</script></head><body>{''.join(parts)}</body></html>"
    )
