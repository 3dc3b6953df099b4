"""The settings that say what is read from a source of visits."""

from typing import Any, Literal

from pydantic import Field

from ddl_explore.core.settings import Settings

CodeSystem = Literal["icd9", "icd10", "icd9+10", "other"]
DateOrder = Literal["day-first", "month-first"]
Kind = Literal["diagnoses", "procedures", "drugs"]


def _column(title: str, description: str) -> Any:
    return Field(default=None, title=title, description=description)


def _columns(title: str, description: str) -> Any:
    return Field(default=(), title=title, description=description)


class ColumnMapping(Settings):
    """What to read and, for a plain table, which column is which. What is left out is guessed."""

    include: tuple[Kind, ...] = Field(
        default=("diagnoses",),
        min_length=1,
        title="Kinds of code",
        description="Which of diagnoses, procedures and drugs to read.",
    )
    patient_column: str | None = _column("Patient", "The column that identifies the patient.")
    visit_column: str | None = _column(
        "Visit",
        "The column that identifies the visit. Without one, a patient's rows with the same time "
        "are one visit.",
    )
    time_column: str | None = _column(
        "Date or order",
        "When the row's codes became known, such as the discharge date. Or a number that grows "
        "from visit to visit.",
    )
    start_column: str | None = _column(
        "Admission date", "When the visit began, if its codes became known only later."
    )
    code_columns: tuple[str, ...] = _columns(
        "Columns that hold codes",
        "One column in a long table; several, such as diag_1 and diag_2, in a wide one.",
    )
    procedure_columns: tuple[str, ...] = _columns(
        "Columns that hold procedures", "Kept apart from diagnoses that are spelt alike."
    )
    drug_columns: tuple[str, ...] = _columns("Columns that hold drugs", "As names or codes.")
    flag_columns: tuple[str, ...] = _columns(
        "Yes/no columns named after a code",
        "For tables with one column per code. The column's name becomes the code.",
    )
    name_column: str | None = _column("Code names", "A column that describes the code in its row.")
    system_column: str | None = _column(
        "ICD version", "A column that gives the system of the code in its row, such as 9 or 10."
    )
    value_column: str | None = _column(
        "Number", "A column with a measurement for the code in its row. It is put into bins."
    )
    age_column: str | None = _column("Age", "In years, at the visit.")
    birth_column: str | None = _column("Date of birth", "Gives the age, if no column does.")
    sex_column: str | None = _column("Sex", "For Table 1, and as an input.")
    death_column: str | None = _column("Date of death", "Empty for patients who are alive.")
    died_column: str | None = _column("Died in this visit", "Yes or no.")
    code_system: CodeSystem | None = Field(
        default=None,
        title="Code system",
        description="Where the codes' names are looked up: ICD-9-CM or ICD-10-CM.",
    )
    date_order: DateOrder | None = Field(
        default=None, title="Date order", description="How to read dates such as 01/02/2024."
    )

    def columns(self) -> list[str]:
        """Every column that is named."""
        one = [value for name, value in self if name.endswith("_column") and value]
        return one + [each for name, value in self if name.endswith("_columns") for each in value]
