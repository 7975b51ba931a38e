"""Every limit on a flow. docs/flows.md states them."""

KIB = 1024

# A document
DOCUMENT_BYTES = 200 * KIB
INPUTS = 50
NODES = 100
REQUIRES = INPUTS + NODES
ROWS = 1000  # This counts the rows of all tables together.
NAME_CHARACTERS = 64
EXPRESSION_CHARACTERS = 4000
NESTING = 32  # This limits brackets in an expression, and lists and objects in a value.
ISSUES = 50

# A run
INPUT_BYTES = 256 * KIB
VALUE_BYTES = 256 * KIB
ALL_VALUES_BYTES = 1024 * KIB
LARGEST_NUMBER = 2**96 - 1  # zen-engine's decimals have 96 bits.

# A job, which is one check or one run
SECONDS = 2
MEMORY_BYTES = 256 * KIB * KIB

# A server process
WORKERS = 4
WORKERS_PER_USER = 2
WAIT_SECONDS = 5
