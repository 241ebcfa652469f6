"""What work costs, in round figures. The unit of memory traffic is one table entry read or written.

`python -m benchmarks.conditioning` shows how well these figures predict on a machine.
"""

from typing import NamedTuple

MULTIPLY_ADDS_PER_ENTRY = 20
STEP_TRAFFIC = 15_000
"""The overhead of planning and starting one step."""
TRIAL_TRAFFIC = 1_500
"""One trial in the search for a contraction order."""
TINY_WORK = 1024
"""Up to this many entries, one step over many operands beats several steps over two."""
MOST_UNROLLED = 16
"""A step goes through at most this many states of its eliminated variables one by one."""
KERNELS_PER_TAPE = 12
"""A tape takes as long to compile as this many kernels, so it is no use for fewer steps."""
PLAN_ALLOWANCE = 400 * 2**20
"""The bytes that a plan's own steps may take on top of the memory limit. Any more count against it."""
BYTES_PER_STEP = 3_000
"""For one step of a plan, together with the form in which it runs."""


class Rates(NamedTuple):
    """The seconds that one way of running steps needs."""

    start: float
    """To get ready for the first step."""
    prepare: float
    """To lower or compile a step, once."""
    call: float
    entry: float
    """For one unit of traffic."""
    interpreter: float = 0
    """To compile the loop that runs tapes, which most plans then share."""
    taped_step: float = 0
    """To write a step on a tape, for each of its operands."""
    taped_entry: float = 0
    """For each entry of such a step's cluster, and of its result."""
    transfer: float = 0
    """To bring one entry from the host, or back."""

    @property
    def pass_overhead(self) -> float:
        """What one pass of a tape costs however little it does, in entries."""
        return self.call / self.taped_entry


NUMPY = Rates(start=0, prepare=2e-5, call=2e-5, entry=2.2e-9)
XLA_CPU = Rates(0.8, 0.035, 4e-6, 1.15e-9, interpreter=0.3, taped_step=3e-5, taped_entry=4e-9, transfer=4e-9)
XLA_GPU = Rates(2.0, 0.1, 1e-4, 1e-11, interpreter=0.8, taped_step=3e-5, taped_entry=1e-10, transfer=4e-9)
"""An estimate for a data-centre GPU, not a measurement."""
FASTEST = 1e12
"""More entries in a second than any device writes."""
