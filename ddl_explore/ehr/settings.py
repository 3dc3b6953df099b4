"""Every setting of phenotyping."""

from typing import Literal

from pydantic import Field

from ddl_explore.core.settings import OnDevice, Seeded, Settings

CodeSystem = Literal["icd9", "icd10", "icd9+10", "other"]
Anchor = Literal["whole-history", "before-last-visit"]
Timing = Literal["after-visit", "during-visit", "patient"]
DateOrder = Literal["day-first", "month-first"]


class ColumnMapping(Settings):
    """Which column of a table of visits is which. What is left out is guessed."""

    patient_column: str | None = Field(
        default=None, title="Patient", description="The column that identifies the patient."
    )
    visit_column: str | None = Field(
        default=None,
        title="Visit",
        description="The column that identifies the visit. Without one, a patient's rows with "
        "the same time are one visit.",
    )
    time_column: str | None = Field(
        default=None,
        title="Date or order",
        description="A date, or a number that grows from visit to visit.",
    )
    code_columns: tuple[str, ...] = Field(
        default=(),
        title="Columns that hold codes",
        description=(
            "One column in a long table; several, such as diag_1 and diag_2, in a wide one."
        ),
    )
    flag_columns: tuple[str, ...] = Field(
        default=(),
        title="Yes/no columns named after a code",
        description="For tables with one column per code. The column's name becomes the code.",
    )
    name_column: str | None = Field(
        default=None, title="Code names", description="A column that describes the code in its row."
    )
    code_system: CodeSystem | None = Field(
        default=None,
        title="Code system",
        description="Where the codes' names are looked up: ICD-9-CM or ICD-10-CM diagnoses.",
    )
    date_order: DateOrder | None = Field(
        default=None, title="Date order", description="How to read dates such as 01/02/2024."
    )


class OutcomeSettings(Settings):
    """What is predicted, where it does not come from a labels table alone."""

    next_visit: tuple[str, ...] = Field(
        default=(),
        title="Codes",
        description="Predict whether the next visit has any of these codes.",
    )
    outcome_column: str | None = Field(
        default=None,
        title="Outcome column",
        description="Take the outcome from this column of the visits.",
    )
    positive: tuple[str, ...] = Field(
        default=(),
        title="Values that mean yes",
        description="Of the outcome column. By default it must hold yes/no or 1/0.",
    )
    timing: Timing | None = Field(
        default=None,
        title="When does it happen?",
        description="The outcome column's event comes after the visit in its row (readmission), "
        "during that visit (death), or describes the patient as a whole.",
    )
    anchor: Anchor = Field(
        default="whole-history",
        title="What may the model see?",
        description="For labels without prediction times. If the outcome happens in a patient's "
        "last visit, as death does, that visit's codes would give it away.",
    )


class TrainSettings(Seeded, OnDevice):
    atoms: int = Field(
        default=10,
        ge=2,
        le=64,
        title="Number of prototypes (dictionary size)",
        description="How many kinds of patient to look for. Each is one column of the dictionary.",
    )
    lambda1: float = Field(
        default=0.35,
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
        default=10.0,
        ge=0,
        le=100,
        title="Weight of projection (η_d)",
        description="How closely a mixture of prototypes must match each patient's embedding.",
    )
    eta_r: float = Field(
        default=1.0,
        ge=0.001,
        le=10,
        title="Weight of reconstruction (η_r)",
        description="How well the prototypes must reproduce each patient's codes.",
    )
    eta_c: float = Field(
        default=70.0,
        ge=0.1,
        le=300,
        title="Weight of prediction (η_c)",
        description="How much the outcome shapes the prototypes.",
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
        description="Rounds of up to 100 batches of training patients before the outcome is used.",
    )
    epochs: int = Field(
        default=30,
        ge=1,
        le=500,
        title="Most training epochs",
        description="Training stops sooner when the validation loss no longer falls.",
    )
    patience: int = Field(
        default=3,
        ge=1,
        le=100,
        title="Patience",
        description="How many epochs without a gain on validation end the training.",
    )
    batch_size: int = Field(
        default=256,
        ge=8,
        le=8192,
        title="Batch size",
        description="Labelled examples per step. As many unlabelled ones join them.",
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
