"""Pieces of HTML that the pages and the report share. All text is escaped here."""

from collections.abc import Mapping, Sequence
from html import escape
from importlib import resources
from itertools import groupby

import pandas as pd
from pydantic import BaseModel

from ddl_explore.core.errors import counted
from ddl_explore.ehr.examples import FlowStep
from ddl_explore.ehr.results import Study

_CARD_HEADER = "<tr><th>Code</th><th>Probability</th><th>Observed</th><th>Lift</th></tr>"
_ASIDES = {"excluded": "Excluded", "unlabelled": "Kept, but without a label"}


class PrototypeNote(BaseModel):
    """What a user called a prototype, and wrote about it."""

    name: str = ""
    note: str = ""


Notes = Mapping[int, PrototypeNote]


def styles() -> str:
    return (resources.files(__package__) / "parts.css").read_text(encoding="utf-8")


def prototype_names(study: Study, notes: Notes) -> dict[int, str]:
    """Each prototype's number, with the user's name for it or else its most telling code."""
    first = study.top_codes(1).set_index("prototype")
    codes = first["description"].where(first["description"] != "", first["code"])
    return {
        number: (
            f"{number}. {notes.get(number, PrototypeNote()).name or codes.get(number, 'Unused')}"
        )
        for number in study.groups["prototype"]
    }


def flow_diagram(flow: Sequence[FlowStep]) -> str:
    def size(step: FlowStep) -> str:
        patients, examples = (
            counted(step.patients, "patient[s]"),
            counted(step.examples or 0, "example[s]"),
        )
        if step.examples in (None, step.patients):
            return patients
        if step.role == "count":
            return f"{examples}, {patients}"
        return examples + f", which leaves {patients} with none" * bool(step.patients)

    cells = []
    for role, steps in groupby(flow, lambda step: step.role):
        if role == "count":
            boxes = [
                f'<div class="count"><b>{escape(step.words)}</b><br>{size(step)}</div>'
                for step in steps
            ]
            cells.append('<div class="stem"></div>'.join(boxes))
        else:
            lines = "".join(f"<br>{escape(step.words)}: {size(step)}" for step in steps)
            cells.append(
                '<div class="stem branch"></div><div class="aside '
                f'{role}"><b>{_ASIDES[role]}</b>{lines}</div>'
            )
    return f'<div class="flow">{"".join(cells)}</div>'


def _facts(group: pd.Series, outcomes: pd.DataFrame, held_out: bool) -> list[str]:
    about = {
        f"Median age {group['median_age']:.0f}": group["median_age"],
        f"{group['share_female']:.0%} female": group["share_female"],
        f"Stability {group['stability']:.2f}": group["stability"],
        f"Decoded and observed differ by {100 * group['gap']:.1f} points": group["gap"],
    }
    lines = [" · ".join(words for words, value in about.items() if pd.notna(value))]
    for row in outcomes.itertuples():
        rate = (
            f"{row.rate:.0%} ({row.low:.0%} to {row.high:.0%}) of {row.held_out:,}"
            if row.held_out
            else "unknown: no"
        )
        name = "Outcome" if len(outcomes) == 1 else f"Outcome '{row.outcome}'"
        whom = "held-out patients" if held_out else "patients, not held out"
        lines.append(f"{name}: {rate} {whom} · Odds ×{row.odds_ratio:.2f} in the predictor")
    return lines


def prototype_cards(study: Study, notes: Notes, least: int = 1) -> str:
    """A prototype that leads fewer than `least` patients is not described."""
    top, cards = study.top_codes(6), []
    for _, group in study.groups.iterrows():
        number = group["prototype"]
        own = notes.get(number, PrototypeNote())
        rows = "".join(
            f'<tr><td><span class="code">{escape(code.code)}</span>{escape(code.description)}</td>'
            f'<td class="bar" style="--share: {code.probability:.0%}">{code.probability:.0%}</td>'
            f"<td>{code.observed:.0%}</td><td>{code.lift:.1f}×</td></tr>"
            for code in top[top["prototype"] == number].itertuples()
        )
        outcomes = (
            study.outcomes.query("prototype == @number") if len(study.outcomes) else study.outcomes
        )
        lines = [*_facts(group, outcomes, not study.cross_validated), own.note]
        body = f"<table>{_CARD_HEADER}{rows}</table>" + "".join(
            f"<p>{escape(line)}</p>" for line in lines if line
        )
        if group["patients"] < least:
            body = "<p>It leads too few patients to describe. Try fewer prototypes.</p>"
        warning = (
            f' <span class="warning">{escape(group["warning"])}</span>' if group["warning"] else ""
        )
        title = escape(f"Prototype {number}" + f": {own.name}" * bool(own.name))
        cards.append(
            f'<section class="card"><header><div><b>{title}</b>{warning}</div>'
            f"<span>{counted(group['patients'], 'patient[s]')} "
            f"({group['share']:.1%})</span></header>{body}</section>"
        )
    return f'<div class="cards">{"".join(cards)}</div>'


CARD_LEGEND = (
    "Each patient belongs to the prototype with the largest weight in the latest history. "
    "Probability is the decoded chance of the code at one visit, with this prototype alone. "
    "Observed is its real rate per visit in those patients, who may have other prototypes too. "
    "Lift is the probability over the cohort's rate. Stability is "
    "the cosine between its versions in two halves of the patients: 1 is identical, and under 0.8 "
    "is marked unstable. Odds compare the prototype alone with no prototype. They are not causal. "
    "Outcome rates count one example of each patient."
)
