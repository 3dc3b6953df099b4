"""The settings that define a study: what is predicted, in whom, and from what."""

from typing import Literal

from pydantic import Field

from ddl_explore.core.settings import Settings

Task = Literal["next-visit", "onset", "readmission", "mortality", "next-codes"]
Anchor = Literal["whole-history", "before-last-visit"]
Timing = Literal["after-visit", "during-visit", "patient"]
ALL_FEATURES = "all"


class OutcomeSettings(Settings):
    task: Task | None = Field(
        default=None,
        title="Outcome",
        description="An outcome that is worked out from the visits: codes at the next visit, their "
        "onset within some days, readmission, death, or all of the next visit's codes.",
    )
    codes: tuple[str, ...] = Field(
        default=(),
        title="Codes",
        description="Any of these is the outcome. 428* takes every code that starts with 428.",
    )
    days: int | None = Field(
        default=None,
        ge=1,
        le=36_500,
        title="Within how many days?",
        description="By default 30 for readmission and 365 for onset. For mortality, the days "
        "after discharge; without them, death in hospital.",
    )
    hours: float = Field(
        default=0.0,
        ge=0,
        le=720,
        title="Hours after admission",
        description="When death in hospital is predicted. At 0 only earlier visits are known.",
    )
    follow_up: Literal["last-record", "end-of-data"] | None = Field(
        default=None,
        title="Patients are followed until",
        description="Used where the source does not say. By default their last record for onset, "
        "and the end of the data for readmission and death.",
    )
    outcome_columns: tuple[str, ...] = Field(
        default=(),
        title="Outcome column",
        description="Of the labels table if there is one, and else of the visits. Several yes/no "
        "columns are several outcomes.",
    )
    label_type: Literal["binary", "classes", "labels"] = Field(
        default="binary",
        title="What does it hold?",
        description="Yes or no; one of several classes; or labels separated by semicolons, with "
        "'none' for no label.",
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


class InclusionSettings(Settings):
    """Each criterion is judged on what was known before the prediction time."""

    min_age: float | None = Field(
        default=None,
        ge=0,
        le=125,
        title="Youngest age",
        description="In years, at the prediction time.",
    )
    max_age: float | None = Field(
        default=None,
        ge=0,
        le=125,
        title="Oldest age",
        description="In whole years, at the prediction time.",
    )
    min_visits: int = Field(
        default=1, ge=1, le=1000, title="Fewest visits", description="Before the prediction time."
    )
    require_codes: tuple[str, ...] = Field(
        default=(), title="Must have had one of", description="Before the prediction time."
    )
    exclude_codes: tuple[str, ...] = Field(
        default=(), title="Must have had none of", description="Before the prediction time."
    )
    exclude_values: tuple[str, ...] = Field(
        default=(),
        title="Last visit must not have",
        description="Each is written column=value, and is judged on the last visit that has ended.",
    )


class InputSettings(Settings):
    features: tuple[str, ...] | None = Field(
        default=None,
        title="Features besides the codes",
        description="By default age and sex. 'all' takes every column but the outcome, and 'none' "
        "takes none. Numbers are put into bins that are fitted on training patients.",
    )
    grouping: Literal["none", "three-digit", "ccs"] = Field(
        default="none",
        title="Group the diagnoses",
        description="To their first three characters, or to AHRQ's Clinical Classifications "
        "(CCS). A code that has no group stays as it is.",
    )


class Design(InputSettings, InclusionSettings, OutcomeSettings):
    """What is predicted, in whom, and from what."""
