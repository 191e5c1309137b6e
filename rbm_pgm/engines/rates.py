"""Measured rates, from which every cost is estimated.

All times are seconds on one core of the reference processor, which has AVX-512. Those that end in
`_VECTOR` are for work in vector registers, which `vector_speed` scales to the processor at hand.
`python -m benchmarks.reports.estimates` checks them.
"""

from rbm_pgm._support.machine import available_threads, vector_lanes

# Loading a library, once in a process, and the bytes that it then holds.
NUMBA_START = 0.35
NUMBA_BYTES = 200e6
PGMPY_START = 1.0
PGMPY_BYTES = 500e6  # It imports torch, where that is installed.

# numpy, for each entry of a large array.
ARRAY_ENTRY = 1e-9  # One pass of simple arithmetic.
FRESH_ENTRY = 5e-9  # The same into fresh memory, or a random draw.
TRANSCENDENTAL_ENTRY = 1e-8  # With an exp or a log, and their temporaries.
MULTIPLY_ADD_VECTOR = 1.5e-11  # One in a matrix product.

# The sweep. A term is one swept state times one summed unit.
SWEEP_PLAIN_CALL = 1e-4
SWEEP_PLAIN_TERM = 2.5e-9
SWEEP_PLAIN_STATE = 4e-8
SWEEP_COMPILED_CALL = 5e-4
SWEEP_TABLES_PER_UNIT = 2e-6
SWEEP_STATE_VECTOR = 6.2e-10
SWEEP_TABULATED_TERM_VECTOR = 2.4e-11
SWEEP_LOG_TERM_VECTOR = 4e-10
SWEEP_MAX_TERM_VECTOR = 6e-11
SWEEP_MOMENT_STATE_VECTOR = 1.9e-9
SWEEP_MOMENT_TERM_VECTOR = 7.2e-11
SWEEP_JOINT_UNIT = 8e-9  # For each state, and each summed unit in the table.
SWEEP_JOINT_PRODUCT = 5e-11  # For each state, and each entry over those units.
SWEEP_JOINT_HALF = 3e-9  # For each state, and each entry over half of them.
SWEEP_JOINT_MERGE = 2e-8  # For each slab, and each entry over those units.
SWEEP_JOINT_ENTRY = 4e-8  # For each entry of the result.

# The tree engine, for each entry of its tables unless stated.
TREE_CALL = 1e-4
TREE_UNIT = 2e-7  # For each unit.
TREE_SUM = 6e-10
TREE_LOG_SUM_VECTOR = 9e-10  # More, if the tables hold logs.
TREE_MESSAGE_VECTOR = 2e-10  # For each message read into the entry.
TREE_KEPT = 1.2e-9  # For keeping it, or its odds, in fresh memory.
TREE_DRAW = 2.5e-8  # For each unit of each sample.

# The least that the search for an elimination order takes.
ORDER_UNIT = 2e-5
ORDER_EDGE = 4e-6

# The witnesses.
PGMPY_CALL = 1e-3
PGMPY_ENTRY = 1.7e-8
PGMPY_FACTOR = 3e-5
ENUMERATION_CALL = 2e-4
ENUMERATION_CELL_VECTOR = 2e-9  # For each listed state, and each of its bits or other numbers.
ENUMERATION_TERM_VECTOR = 2.5e-9  # For each listed state and summed unit.
# For each node or edge of a networkx graph, and of a pgmpy network.
GRAPH_ITEM, GRAPH_ITEM_BYTES = 4e-6, 700.0
NETWORK_ITEM, NETWORK_ITEM_BYTES = 2e-5, 3000.0

LISTED_FIELD = 6e-9  # For entropies: each listed visible state and hidden unit.

# The exact law of the Gibbs chain.
CHAIN_CALL = 1e-5
CHAIN_TABLE_ENTRY = 1.2e-9
CHAIN_STATISTIC = 3e-9  # For each state and unit, to take a law's statistics.
CHAIN_SQUARING_CALL = 1e-3
QUADRATURE_TERM_VECTOR = 2e-10  # For each hidden state, visible unit and node.
QUADRATURE_PHASE = 2e-8  # For each visible unit and node.
SPECTRUM_STATE = 2e-7  # For each state of the larger layer.
SPECTRUM_ENTRY = 3e-9  # For each joint state.
SPECTRUM_EIGENVALUES = 1e-10  # Times the cube of the matrix's side.
SPECTRUM_LANCZOS_STEP = 1e-4

# Many rows at once: reading them, then each method of `inference.tables`.
TABLE_CELL = 1e-9  # To read a cell, and to find its row among the others.
TABLE_ROW = 2e-7
LISTED_TERM_VECTOR = 1.0e-9  # For each state, hidden unit and row.
LISTED_STATE = 1.5e-8  # For each state of each row.
LISTED_STEP = 4e-9  # For each hidden unit of each row, times one more than its gaps.
LISTED_MOMENTS_FACTOR = 2.0
SHARED_GAPS_CALL = 4e-4
SHARED_GAPS_SLAB_CALL = 1e-4
SHARED_GAPS_ROW = 1.5e-6
SHARED_GAPS_ROW_STATE_VECTOR = 2.5e-11
OWN_GAPS_CALL = 3e-4
OWN_GAPS_PLAIN_ENTRY = 3.5e-9  # For each state, and each visible unit or row.
OWN_GAPS_COMPILED_ENTRY_VECTOR = 1e-9  # The same.
OWN_GAPS_COMPILED_TERM_VECTOR = 7e-12  # For each state, visible unit and row.
TILE_CALL = 6e-5
TILE_MEAN_ENTRY = 1.2e-9  # For each state, and each gap whose mean is needed.
TILE_MEAN_TERM_VECTOR = 2e-11  # The same, for each row that has weight there.
CLAMPING_CALL = 2e-4  # To clamp a row's evidence and split the model, before an engine starts.
CLAMPED_UNIT, CLAMPED_EDGE = 2e-7, 4e-9

# Gibbs chains. Annealing counts its work in these, so they are the same on every processor, and
# changing one changes what a seed gives.
GIBBS_CHAIN = 4e-8
GIBBS_UNIT = 3e-10
GIBBS_WEIGHT = 5e-12
GIBBS_EDGE = 4e-11
# An update of training, for each chain. They set the length of a default run, and so its result.
UPDATE_CHAIN, UPDATE_UNIT, UPDATE_WEIGHT = 1.5e-7, 1.5e-9, 4e-11
# Annealing's own rates were measured with AVX2, so that its stated work holds there too. Its step
# takes this many plain ones, and a flip this many seconds in one chain.
ANNEALING_STEP_FACTOR = 2.4
ANNEALING_FLIP, ANNEALING_FLIP_PER_UNIT = 1.6e-7, 1.2e-9
# Seconds for one round of mean field from one start.
MODE_ROUND_PER_UNIT, MODE_ROUND_PER_PAIR, MODE_ROUND_PER_EDGE = 6e-9, 7e-11, 2e-9

# Bytes, as measured. Multiples of 8 in the cost formulas are counts of float64 arrays.
CALL_BYTES = 1e6
SWEEP_PLAIN_BYTES = 2e7
SWEEP_WORKER_BYTES = 4e6
SWEEP_SLAB_UNIT_BYTES = 400.0  # For each summed unit, and each slab of a batch or swept unit.
SWEEP_COVARIANCE_UNIT_BYTES = 2e4
TREE_UNIT_BYTES = 2000.0  # Mostly the Python sets of the order.
MARGINAL_EDGE_BYTES = 100.0
PGMPY_FACTOR_BYTES = 5000.0
ENUMERATION_BYTES = 4e7
ANNEALING_BYTES = 4e8  # With numba, and the search for modes.
ANNEALING_CELL_BYTES = 8.0  # For each unit of each chain.
CHAIN_BYTES = 5e7
DENSE_CHAIN_BYTES = 1e8
SPECTRUM_STATE_BYTES = 2e4  # For each state of the smaller layer.
QUADRATURE_UNIT_BYTES = 2000.0
QUADRATURE_NODE_BYTES = 100.0

# By the float64 lanes of a register: AVX-512, AVX2, and NEON or SSE.
_SLOWDOWN = {8: 1.0, 4: 2.5, 2: 4.0}


def vector_speed(threads: int = 1) -> float:
    """How many reference cores these threads are worth, for work in vector registers."""
    return threads / _SLOWDOWN[vector_lanes()]


def blas_speed() -> float:
    """`vector_speed` for products that BLAS runs on threads. No more than two were measured."""
    return vector_speed(min(available_threads(), 2))
