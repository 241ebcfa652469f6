"""What work costs, in round figures. The planner's unit is the move: one table entry read or written."""

SECONDS_PER_MOVE = 1e-9
MULTIPLY_ADDS_PER_MOVE = 10
STEP_MOVES = 15_000
"""The overhead of planning and starting one step."""
TRIAL_MOVES = 1_500
"""One trial in the search for a contraction order."""
TINY_WORK = 512
"""Up to this many entries, one step over many operands beats several steps over two."""
MOST_UNROLLED = 16
"""A step goes through at most this many states of its eliminated variables one by one."""
