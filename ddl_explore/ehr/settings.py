"""The settings of training, and of experiments."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ddl_explore.core.settings import OnDevice, Seeded, Settings, WithPresets

SavedModel = Literal[
    "ddl", "ddl-no-decoder", "lstm", "retain", "daps", "dictlearn", "nmf", "logistic"
]
ModelName = Literal[SavedModel, "boosting", "ddl-labelled-only"]
ExperimentKind = Literal["models", "unlabelled", "labelled", "sweep"]
Share = Annotated[float, Field(ge=0, le=1)]

TITLES = {
    "ddl": "DDL",
    "ddl-no-decoder": "DDL without decoder",
    "ddl-labelled-only": "DDL without unlabelled patients",
    "lstm": "RNN (Doctor AI)",
    "retain": "RETAIN",
    "daps": "DAPS",
    "dictlearn": "DictLearn",
    "nmf": "NMF",
    "logistic": "Logistic regression",
    "boosting": "Gradient boosting",
    "prototypes": "DDL's prototypes alone",
}
WITH_PROTOTYPES = ("ddl", "dictlearn", "nmf")
_NEURAL = {"hidden_units", "dropout", "epochs", "patience", "batch_size", "learning_rate", "device"}
_DDL = _NEURAL | {"atoms", "lambda1", "lambda2", "eta_d", "eta_c", "direct_path", "pretrain_epochs"}
# The settings that change each model's fit, besides the seed and the number of visits read.
READS = {
    "ddl": _DDL | {"eta_r", "eta_a", "use_unlabelled"},
    "ddl-no-decoder": _DDL | {"use_unlabelled"},
    "lstm": _NEURAL,
    "retain": _NEURAL,
    "daps": _NEURAL | {"use_unlabelled"},
    "dictlearn": {"atoms", "lambda1", "use_unlabelled"},
    "nmf": {"atoms", "use_unlabelled"},
    "logistic": set(),
}

_PAPER_HF = {
    "hidden_units": 100,
    "atoms": 10,
    "learning_rate": 0.01,
    "eta_d": 0.1,
    "eta_c": 1.0,
    "eta_r": 0.001,
    "lambda1": 0.05,
    "lambda2": 0.001,
    "batch_size": 32,
    "eta_a": 0.0,
    "direct_path": False,
}
PRESETS: dict[str, dict[str, Any]] = {
    "paper-hf": _PAPER_HF,
    "paper-mimic": _PAPER_HF | {"learning_rate": 0.05, "eta_d": 1.0, "eta_r": 0.002},
    "paper-truven": _PAPER_HF | {"atoms": 15, "hidden_units": 200, "eta_r": 1.0, "batch_size": 64},
}


class TrainSettings(Seeded, OnDevice, WithPresets):
    PRESETS = PRESETS

    model: SavedModel = Field(
        default="ddl", title="Model", description="Deep Dictionary Learning, or one of its rivals."
    )
    preset: Literal["default", "paper-hf", "paper-mimic", "paper-truven"] = Field(
        default="default",
        title="Preset",
        description="The paper's three configurations have no anchors and no direct path. A "
        "setting that you give yourself wins over the preset.",
    )
    atoms: int = Field(
        default=10,
        ge=2,
        le=64,
        title="Number of prototypes (dictionary size)",
        description="How many kinds of patient to look for. Each is one column of the dictionary.",
    )
    lambda1: float = Field(
        default=0.15,
        ge=0,
        le=0.7,
        title="Sparsity (λ₁)",
        description="The higher it is, the fewer prototypes describe each patient.",
    )
    lambda2: float = Field(
        default=0.01,
        ge=0,
        le=0.1,
        title="Dictionary penalty (λ₂)",
        description="The higher it is, the more the prototypes shrink, rare ones first.",
    )
    eta_d: float = Field(
        default=2.0,
        ge=0,
        le=100,
        title="Weight of projection (η_d)",
        description="How closely a mixture of prototypes must match each patient's embedding.",
    )
    eta_r: float = Field(
        default=5.0,
        ge=0.001,
        le=50,
        title="Weight of reconstruction (η_r)",
        description="How well the prototypes must reproduce each patient's codes.",
    )
    eta_c: float = Field(
        default=100.0,
        ge=0.1,
        le=300,
        title="Weight of prediction (η_c)",
        description="How much the outcome shapes the prototypes.",
    )
    eta_a: float = Field(
        default=100.0,
        ge=0,
        le=1000,
        title="Weight of anchors (η_a)",
        description="How firmly the prototypes are tied to the cohort's main groups of codes, "
        "which makes them return in other samples. At 0 they are free, as in the paper.",
    )
    direct_path: bool = Field(
        default=True,
        title="Let single codes add to the risk",
        description="Without this direct path, the risk comes from the prototypes alone, as in "
        "the paper.",
    )
    hidden_units: int = Field(
        default=64,
        ge=8,
        le=512,
        title="LSTM units",
        description="The size of each patient's embedding.",
    )
    dropout: float = Field(
        default=0.3,
        ge=0,
        le=0.8,
        title="Dropout",
        description="The share of the LSTM's inputs hidden during training, against overfitting.",
    )
    pretrain_epochs: int = Field(
        default=2,
        ge=0,
        le=200,
        title="Pre-training epochs",
        description="Rounds of 50 batches of training patients before the outcome is used.",
    )
    epochs: int = Field(
        default=30,
        ge=1,
        le=500,
        title="Most training epochs",
        description="Training stops sooner when the validation loss no longer falls.",
    )
    patience: int | None = Field(
        default=None,
        ge=1,
        le=100,
        title="Patience",
        description="How many epochs without a gain on validation end the training: by default "
        "two, or one in a large cohort.",
    )
    batch_size: int | None = Field(
        default=None,
        ge=8,
        le=8192,
        title="Batch size",
        description=(
            "Labelled examples per step: by default 256, and more on a GPU. At least a quarter "
            "as many unlabelled ones join them."
        ),
    )
    learning_rate: float = Field(
        default=0.005, ge=0.0001, le=0.1, title="Learning rate", description="Adam's step size."
    )
    max_visits: int = Field(
        default=100,
        ge=1,
        le=5000,
        title="Most visits read",
        description="Only this many of a patient's latest visits are read.",
    )
    use_unlabelled: bool = Field(
        default=True,
        title="Learn from unlabelled patients",
        description="They shape the prototypes through the projection and reconstruction losses.",
    )
    baselines: tuple[Literal[ModelName, "none"], ...] | None = Field(
        default=None,
        title="Compare with",
        description="By default logistic regression, gradient boosting and, where most examples "
        "are unlabelled, DDL without them.",
    )
    check_stability: bool = Field(
        default=True,
        title="Check that the prototypes replicate",
        description="Trains twice more, on two halves of the training patients.",
    )
    prevalence: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        title="True share with the outcome",
        description="Between 0 and 1. Give it if the labelled charts were chosen to hold more "
        "cases than the population does, or the risks will be too high.",
    )

    def for_rival(self, model: str) -> "TrainSettings":
        """The settings for a model that is compared with this one. A preset is DDL's alone."""
        if model.startswith("ddl"):
            return self
        shared = {"seed", "max_visits", "prevalence", *READS.get(model, ())}
        return TrainSettings(
            **{name: value for name, value in self.changed().items() if name in shared}
        )


class ExperimentSettings(Settings):
    models: tuple[ModelName, ...] = Field(
        default=(), title="Models", description="By default, those of the paper's own experiment."
    )
    repeats: int | None = Field(
        default=None,
        ge=1,
        le=50,
        title="Splits",
        description="Each is a new 7:1:2 split of the patients. By default the paper's number: "
        "five for the tables and three for the figures. A sweep takes one.",
    )
    candidates: int = Field(
        default=2,
        ge=1,
        le=4,
        title="Settings tried per model",
        description="Every model gets the same number of tries, and validation picks one.",
    )
    labelled: int = Field(
        default=150,
        ge=20,
        title="Labelled patients",
        description="Each gives one example. They serve for both training and tuning.",
    )
    unlabelled_shares: tuple[Share, ...] = Field(
        default=(0, 0.03, 0.1, 0.3, 1),
        min_length=1,
        title="Shares of the other patients",
        description="How many of the other training patients are added, without their labels.",
    )
    labelled_shares: tuple[Share, ...] = Field(
        default=(0.03, 0.1, 0.3, 1),
        min_length=1,
        title="Labelled shares",
        description="How many of the training patients keep their labels.",
    )
    sizes: tuple[int, ...] = Field(
        default=(6, 10, 16), min_length=1, title="Dictionary sizes", description="To sweep over."
    )
    sparsities: tuple[float, ...] = Field(
        default=(0.05, 0.15, 0.3), min_length=1, title="Values of λ₁", description="To sweep over."
    )
