"""Every setting of relabelling, grouped by the stage that reads it."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ddl_explore.core.maps import MapSettings
from ddl_explore.core.settings import OnDevice, Seeded, Settings, WithPresets

Amount = Literal["none", "some", "all"]


class ReadSettings(Settings):
    """What a CSV or NumPy file may not say about itself."""

    rate: float | None = Field(
        default=None,
        gt=0,
        le=100_000,
        title="Sampling rate (Hz)",
        description="For CSV and NumPy files that state no rate and have no time column.",
    )
    layout: Literal["auto", "columns", "rows"] = Field(
        default="auto",
        title="Table layout",
        description="Whether a table has one column per channel, or one row per segment.",
    )
    row_label: Literal["auto", "first", "last", "none"] = Field(
        default="auto",
        title="Label of each row",
        description="In a table with one row per segment: the column that holds the label.",
    )


class SegmentSettings(Settings):
    beats: str | None = Field(
        default=None,
        title="Beats",
        description="Cut one segment per heartbeat: the annotator that marks them (such as atr), "
        "or 'detect' to find them.",
    )
    window: float | None = Field(
        default=None,
        gt=0,
        le=86_400,
        title="Window length (s)",
        description="Cut fixed windows instead.",
    )
    stride: float | None = Field(
        default=None,
        gt=0,
        le=86_400,
        title="Step between windows (s)",
        description="By default each window starts where the last one ends.",
    )
    channels: tuple[str, ...] = Field(
        default=(),
        title="Channels",
        description="By name. By default beats use lead II or MLII, else the first channel, and "
        "windows use the channels that every record has.",
    )
    symbols: tuple[str, ...] = Field(
        default=(), title="Beat types", description="Keep only beats annotated with these symbols."
    )
    resample: float | None = Field(
        default=None,
        gt=0,
        le=10_000,
        title="Common sampling rate (Hz)",
        description="By default at most 360 Hz for beats, and 125 Hz for windows over 2 s.",
    )
    rhythm: bool = Field(
        default=True,
        title="Use heart rhythm as well as shape",
        description="Adds RR intervals to beats, and their irregularity to ECG windows. Shape "
        "alone cannot tell a premature atrial beat from a normal one.",
    )
    scaling: Literal["auto", "range"] = Field(
        default="auto",
        title="Scaling",
        description="Auto scales each record by its usual amplitude, but keeps the level of "
        "pressure, oxygen saturation and heart rate. Range gives the whole data set zero mean "
        "and a range within -1 to 1, as in the paper.",
    )

    @model_validator(mode="after")
    def _one_way_to_cut(self) -> Self:
        if self.window and (self.beats or self.symbols):
            raise ValueError("choose either beats or windows, not both")
        if self.stride and not self.window:
            raise ValueError("a stride needs a window length")
        return self


class LabelSettings(Settings):
    labels_from: Literal["auto", "beats", "rhythms", "comments", "none"] = Field(
        default="auto",
        title="Labels in the recordings",
        description="Without a labels table: use the beats' symbols, the rhythm marks or other "
        "timed annotations, a header comment, or nothing.",
    )
    comment_line: int = Field(
        default=1,
        ge=1,
        le=100,
        title="Header comment line",
        description="The line that holds the label.",
    )
    label_column: str | None = Field(
        default=None,
        title="Label column",
        description="The labels table's column to use, if it is not called 'label'.",
    )
    threshold: float | None = Field(
        default=None,
        title="Threshold",
        description="Turns a numeric outcome into two labels: below it, and at or above it.",
    )


class AutoencoderSettings(Seeded, OnDevice):
    hidden_units: int = Field(
        default=16,
        ge=2,
        le=128,
        title="LSTM units",
        description="In each direction of the encoder and decoder. Multiples of 8 run fastest.",
    )
    samples_per_step: int | None = Field(
        default=None,
        ge=1,
        le=256,
        title="Samples per LSTM step",
        description="Reading several samples at once is many times faster. By default 8, or "
        "more for long windows.",
    )
    noise: Literal["gaussian", "masking"] = Field(
        default="gaussian",
        title="Noise",
        description="What the autoencoder learns to remove: added Gaussian noise, which suits "
        "ECG, or values set to zero, which suits signals with dropouts.",
    )
    noise_share: float = Field(
        default=0.3,
        ge=0,
        le=0.9,
        title="Share of noisy values",
        description="How much is corrupted.",
    )
    noise_variance: float = Field(
        default=0.1,
        ge=0,
        le=1,
        title="Noise variance",
        description="Of Gaussian noise, after scaling.",
    )
    training_steps: int = Field(
        default=900,
        ge=30,
        le=30_000,
        title="Training steps",
        description="Each step is 64 segments.",
    )
    learning_rate: float = Field(
        default=0.01, ge=0.0001, le=0.1, title="Learning rate", description="Adam's step size."
    )
    convergence: float | None = Field(
        default=None,
        gt=0,
        le=1,
        title="Stop when the loss gains less than",
        description="Over 30 steps. By default all steps are taken, at a falling learning rate.",
    )
    latent: Literal["auto", "states", "pooled"] = Field(
        default="auto",
        title="Representation",
        description="The encoder's state at every step, or a summary of the states that ignores "
        "where in the window things happen. Auto pools for windows only.",
    )


class MixtureSettings(Seeded):
    max_clusters: int | None = Field(
        default=None,
        ge=1,
        le=2000,
        title="Most clusters",
        description="The mixture's bound on components; it uses as many as it needs. By default "
        "the square root of the number of segments.",
    )
    concentration: float = Field(
        default=1.0,
        ge=0.001,
        le=1000,
        title="Concentration",
        description="The Dirichlet process prior. A higher value favours more clusters.",
    )


class SuggestionSettings(Seeded):
    rule: Literal["learned", "mode"] = Field(
        default="learned",
        title="Suggestion rule",
        description="Learned weighs each given label, read as you say it was meant, against the "
        "segments that resemble it. Mode gives a whole cluster its commonest label, as in the "
        "paper.",
    )
    meaning: Literal["auto", "each", "most", "worst", "amount"] = Field(
        default="auto",
        title="What a label means",
        description="It describes each segment that it covers; most of them; the worst of them; "
        "or whether none, some or all show one finding. Auto follows the severity order or the "
        "amounts, if there are any.",
    )
    severity: tuple[str, ...] = Field(
        default=(), title="Severity order", description="The labels from least to most severe."
    )
    amounts: dict[str, Amount] = Field(
        default={},
        title="Amount of the finding",
        description="For each given label: whether none, some or all of its segments show the "
        "finding.",
    )
    finding: str = Field(
        default="present",
        min_length=1,
        title="Name of the finding",
        description="With amounts: the label for segments that show it, such as AF.",
    )

    @model_validator(mode="after")
    def _meaning_has_what_it_needs(self) -> Self:
        if self.severity and self.amounts:
            raise ValueError("give a severity order or amounts, not both")
        if self.meaning != "auto" and (self.meaning == "worst") != bool(self.severity):
            raise ValueError("the meaning 'worst' and a severity order go together")
        if self.meaning != "auto" and (self.meaning == "amount") != bool(self.amounts):
            raise ValueError("the meaning 'amount' and a list of amounts go together")
        if len(set(self.severity)) < len(self.severity):
            raise ValueError("the severity order names a label twice")
        return self


class ComparisonSettings(Seeded, OnDevice):
    """The classifier that shows whether relabelling helped."""

    split: Literal["subject", "segment"] = Field(
        default="subject",
        title="Split by",
        description="Splitting by segment, as the paper seems to, tests on the same people that "
        "it trains on, and flatters every figure.",
    )
    epochs: int = Field(
        default=12,
        ge=1,
        le=3000,
        title="Classifier epochs",
        description="The best on validation is kept.",
    )
    classifier_step: int | None = Field(
        default=None,
        ge=1,
        le=256,
        title="Samples per classifier step",
        description="By default 8, or more for long windows. The paper reads one.",
    )


PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "rhythm": False,
        "scaling": "range",
        "hidden_units": 15,
        "samples_per_step": 1,
        "training_steps": 30_000,
        "learning_rate": 0.001,
        "convergence": 1e-4,
        "latent": "states",
        "perplexity": 50,
        "iterations": 10_000,
        "max_clusters": 1000,
        "rule": "mode",
    },
}


class RelabelSettings(
    SuggestionSettings,
    MixtureSettings,
    MapSettings,
    AutoencoderSettings,
    LabelSettings,
    SegmentSettings,
    WithPresets,
):
    """The settings of all stages."""

    PRESETS = PRESETS

    preset: Literal["default", "paper"] = Field(
        default="default",
        title="Preset",
        description="Paper has every setting that the paper states, and is far slower. A setting "
        "that you give yourself wins over the preset.",
    )
