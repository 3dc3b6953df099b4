"""From a cohort and a design to examples."""

from dataclasses import replace

from ddl_explore.core.errors import InputError
from ddl_explore.core.tables import Source, Table
from ddl_explore.ehr.code_sets import check_code_set
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.design import ALL_FEATURES, Design, InputSettings
from ddl_explore.ehr.examples import Examples
from ddl_explore.ehr.features import add_features, choose_features, find_columns
from ddl_explore.ehr.grouping import group_codes, read_code_map
from ddl_explore.ehr.outcomes import column_outcome, table_outcome
from ddl_explore.ehr.readers import UCI, read_cohort, uci
from ddl_explore.ehr.selection import select
from ddl_explore.ehr.source_settings import ColumnMapping
from ddl_explore.ehr.tasks import TASKS, no_outcome


def make_examples(
    cohort: Cohort,
    design: Design | None = None,
    labels: Source | Table | None = None,
    code_map: Source | Table | None = None,
) -> Examples:
    """Apply a study's outcome, inclusion criteria and choice of inputs.

    Parameters
    ----------
    labels
        A table `patient_id, label[, prediction_time]`, if the design names no other outcome.
    code_map
        A table `code, group`. Outcomes and criteria name the codes as they are before grouping.
    """
    design = design or Design()
    if design.task and (labels is not None or design.outcome_columns):
        raise InputError("Give one outcome: a task, a labels table, or a column of the visits.")
    if design.codes and design.task not in ("next-visit", "onset"):
        raise InputError("Say what is predicted about these codes: --task next-visit or onset.")
    groups = {} if code_map is None else read_code_map(code_map)
    grouped, notes = group_codes(cohort, design.grouping, groups)
    for terms in dict.fromkeys((design.codes, design.require_codes, design.exclude_codes)):
        notes += check_code_set(cohort.codes, terms)
    outcomes = []
    if design.task:
        found = TASKS[design.task](grouped if design.task == "next-codes" else cohort, design)
    elif labels is not None:
        found = table_outcome(cohort, labels, design)
    elif design.outcome_columns:
        found = column_outcome(cohort, design)
        outcomes = find_columns(list(cohort.details), design.outcome_columns)
    else:
        found = no_outcome(cohort)
    features = choose_features(cohort, design.features, outcomes)
    return replace(
        select(cohort, found, design),
        cohort=add_features(grouped, features),
        notes=(*found.notes, *notes),
        inputs=InputSettings(features=features, grouping=design.grouping),
        code_map=groups,
    )


def read_examples(
    source: Source,
    labels: Source | None = None,
    mapping: ColumnMapping | None = None,
    design: Design | None = None,
    code_map: Source | None = None,
) -> Examples:
    """`read_cohort` and `make_examples` in one call."""
    return make_examples(read_cohort(source, mapping), design, labels, code_map)


def published_designs(cohort: Cohort) -> dict[str, Design]:
    """The tasks for which a public cohort has reference results."""
    if cohort.layout != UCI:
        return {}
    return {
        "Heart failure at the next visit": Design(
            task="next-visit", codes=("428",), features=("none",)
        ),
        "Readmission within 30 days": Design(
            outcome_columns=("readmitted",),
            positive=("<30",),
            timing="after-visit",
            exclude_values=tuple(f"{uci.DISPOSITION}={each}" for each in uci.DIED + uci.HOSPICE),
            features=(ALL_FEATURES,),
        ),
        "The next visit's codes": Design(task="next-codes", features=("none",)),
    }
