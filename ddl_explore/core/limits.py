"""The most that is read. Each is well above what the largest public data sets need."""

MAX_UNZIPPED_BYTES = 100 * 2**30
MAX_ZIPPED_FILES = 1_000_000
MAX_TABLE_BYTES = 64 * 2**30
MAX_SPREADSHEET_BYTES = 4 * 2**30
MAX_ROWS = 500_000_000
MAX_LINE_BYTES = 16 * 2**20
MAX_JSON_BYTES = 2**30
MAX_CHANNELS = 1024
