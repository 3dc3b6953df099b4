"""Loss curves."""

import pandas as pd
import plotly.graph_objects as go

from ddl_explore.figures.style import PALETTE, axis, figure, line


def loss_curves(history: list[dict[str, float]], height: int = 220) -> go.Figure:
    """One panel per loss. The validation loss shares a panel with its training counterpart."""
    losses = pd.DataFrame(history)
    epochs = list(range(1, len(losses) + 1))
    terms = [name for name in losses if name not in ("training", "validation")]
    partner = "prediction" if "prediction" in losses else "training"
    panels = terms if partner == "prediction" else ["training", *terms]
    traces, axes = [], {}
    for place, name in enumerate(panels):
        number = str(place + 1) if place else ""
        on = {"xaxis": f"x{number}", "yaxis": f"y{number}", "mode": "lines+markers"}
        first = "" if place else "Training"
        traces.append(line(epochs, losses[name].tolist(), PALETTE[0], first, **on))
        if name == partner and "validation" in losses:
            title = "Validation" if terms else "Validation error rate"
            traces.append(line(epochs, losses["validation"].tolist(), PALETTE[1], title, **on))
        domain = [place / len(panels) + 0.08 * bool(place), (place + 1) / len(panels) - 0.02]
        steps = {"dtick": max(1, len(epochs) // 6), "range": [0.5, len(epochs) + 0.5]}
        axes[f"xaxis{number}"] = axis("Epoch", domain=domain, anchor=f"y{number}", **steps)
        title = "Loss" if name == "training" else f"{name.capitalize()} loss"
        axes[f"yaxis{number}"] = axis(title, anchor=f"x{number}")
    return figure(traces, height=height, showlegend=True, **axes)
