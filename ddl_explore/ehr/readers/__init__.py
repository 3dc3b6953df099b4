"""Reading coded visits from files."""

from ddl_explore.core.tables import Source
from ddl_explore.ehr.cohort import Cohort
from ddl_explore.ehr.readers.mapping import complete_mapping, read_visit_table
from ddl_explore.ehr.readers.table import cohort_from_table
from ddl_explore.ehr.settings import ColumnMapping


def read_cohort(source: Source, mapping: ColumnMapping | None = None) -> Cohort:
    """Read a long or wide table of coded visits. Columns that `mapping` omits are guessed."""
    table = read_visit_table(source)
    return cohort_from_table(table, complete_mapping(table, mapping or ColumnMapping()))
