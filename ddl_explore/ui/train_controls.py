"""The settings of a model. One that cannot change the result is not shown."""

from typing import get_args

import streamlit as st

from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.settings import (
    READS,
    TITLES,
    WITH_PROTOTYPES,
    ModelName,
    SavedModel,
    TrainSettings,
)
from ddl_explore.ui.controls import Controls

PRESETS = {
    "default": "Default",
    "paper-hf": "Paper: heart failure",
    "paper-mimic": "Paper: MIMIC-III",
    "paper-truven": "Paper: Truven",
}
_ADVANCED = (
    *("eta_d", "eta_r", "eta_c", "eta_a", "hidden_units", "dropout", "pretrain_epochs", "epochs"),
    *(
        "patience",
        "batch_size",
        "learning_rate",
        "max_visits",
        "seed",
        "direct_path",
        "use_unlabelled",
    ),
)


def train_controls(dataset: str, examples: Examples, last: TrainSettings) -> TrainSettings:
    kind, mixed = examples.targets.kind, 0 < examples.labelled.sum() < len(examples)
    general = Controls(TrainSettings, dataset, last)
    first, second, third = st.columns(3, gap="large")
    with first:
        model = general.choice(
            "model",
            {
                name: TITLES[name]
                for name in (WITH_PROTOTYPES if kind == "none" else get_args(SavedModel))
            },
        )
    with second:
        preset = general.choice("preset", PRESETS) if model.startswith("ddl") else "default"
    reads = READS[model] | {"max_visits", "seed"}
    reads -= {"eta_c", "direct_path"} if kind == "none" else set()
    reads -= set() if mixed else {"use_unlabelled"}
    if "device" in reads:
        with third:
            general.device()
    controls = Controls(
        TrainSettings,
        f"{dataset} {preset}",
        last if preset == last.preset else TrainSettings.model_validate({"preset": preset}),
    )
    for cell, name in zip(st.columns(3, gap="large"), ("atoms", "lambda1", "lambda2"), strict=True):
        if name in reads:
            with cell:
                controls.slider(name)
    with st.expander("Comparisons and checks"):
        if kind != "none":
            rivals = [
                name
                for name in get_args(ModelName)
                if name != model and (name != "ddl-labelled-only" or (mixed and model == "ddl"))
            ]
            if st.toggle(
                "Compare with baselines",
                last.baselines != ("none",),
                key=f"{dataset} compare",
                persist_state="session",
                help="Switch off for a quicker look.",
            ):
                start = Controls(TrainSettings, dataset, last.but(baselines=last.baselines or ()))
                general.values["baselines"] = (
                    start.several(
                        "baselines", {name: TITLES[name] for name in rivals}, "The usual ones"
                    )
                    or None
                )
            else:
                general.values["baselines"] = ("none",)
        if model in WITH_PROTOTYPES:
            general.field("check_stability")
        if kind == "binary":
            with st.columns(3)[0]:
                general.field("prevalence", "as in the labels")
    with st.expander("Advanced"):
        controls.grid(*(name for name in _ADVANCED if name in reads), columns=4)
    return TrainSettings(**general.values | controls.values)
