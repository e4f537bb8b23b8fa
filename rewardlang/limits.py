"""How large a spec may be. Past a limit it is refused at once, with a message that says so."""

# Not counting the quoted rows of maps.
FILE_CHARACTERS = 1_000_000
NESTING = 100
# Nesting once every `def` is written out; it keeps the checker inside Python's recursion limit.
EXPANDED_NESTING = 150
EXPANDED_EXPRESSIONS = 100_000
NESTED_LOOPS = 6
VECTOR_LENGTH = 100_000
# The steps that `window` and `prev` can look back.
WINDOW = 1_000
IMPORTED_FILES = 100
VARIANTS = 10_000
RUNS = 10_000
DIAGNOSTICS = 50
GRID_CELLS = 2048 * 2048
GRID_REGIONS = 128
# These are for a whole spec. FIELDS is also the limit on its maps.
MAP_CELLS = GRID_CELLS
FIELDS = 100
FIELD_CELLS = 4 * GRID_CELLS
