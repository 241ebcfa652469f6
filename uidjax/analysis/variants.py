"""Solves many variants of a diagram, which differ only in their numbers, with one plan."""

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

import numpy as np

from uidjax import machine
from uidjax.analysis.common import Evidence
from uidjax.compiling.following import AnyStrategy, Following, Route
from uidjax.engine.runner import SMALL_ENTRIES, Runner
from uidjax.jobs import Job
from uidjax.model import Diagram
from uidjax.model.evidence import Conditioned
from uidjax.model.network import Tables, network_of, tables_of
from uidjax.plan import rates
from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.cost import peak_entries, work_of
from uidjax.plan.elimination import Elimination
from uidjax.plan.steps import INPUT, SUM_PRODUCT, Builder, Constant, Plan, Step


class Variants:
    """`changes` holds flat tables by name, with one row for each variant. The other tables are the diagram's own."""

    def __init__(self, runner: Runner, diagram: Diagram, changes: Mapping[str, np.ndarray], count: int) -> None:
        self._runner = runner
        self._diagram = diagram
        self._flat = {node.name: changes.get(node.name, node.table.ravel()) for node in diagram}
        self._count = count
        self._functions: dict[Hashable, Callable[[Tables], np.ndarray]] = {}

    def values(self, evidence: Evidence, strategy: "AnyStrategy | None" = None) -> np.ndarray:
        """Each variant's MEU, or the strategy's value in it. It means nothing where the evidence is impossible."""
        conditioned = Conditioned(self._diagram, evidence)
        flat, _ = conditioned.tables(self._flat)
        network, tables = network_of(conditioned.diagram), tables_of(conditioned.diagram, flat)
        varying = frozenset(key for key, table in tables.items() if table.ndim == 2)
        route = None if strategy is None else Route(conditioned.diagram, network, strategy)
        tables.update(route.inputs() if route else {})

        def make(effort: Effort) -> tuple[None, Plan]:
            return None, (Following(route, effort) if route else Elimination(network, effort)).plan()

        # Which nodes are in the evidence shapes the plan, and their states do not.
        key = (frozenset(conditioned.states), route.shape if route else None)
        if key not in self._functions:
            self._functions[key] = self._function(self._runner.searched(make, tables)[1], varying, tables)
        return np.broadcast_to(self._functions[key](tables), self._count)

    def log_probability(self, evidence: Evidence) -> np.ndarray:
        return np.broadcast_to(Conditioned(self._diagram, evidence).tables(self._flat)[1], self._count)

    def _function(self, plan: Plan, varying: Collection[Hashable], tables: Tables) -> Callable[[Tables], np.ndarray]:
        if not plan.outputs:
            return lambda tables: np.zeros(())
        runner, work = self._runner, work_of(plan)
        room = (int(runner.memory or machine.host_memory()) - 2 * runner.table_bytes(tables)) // 8
        at_once = min(self._count, min(room, SMALL_ENTRIES) // (2 * peak_entries(plan) + 1))
        saved = self._count * work.traffic * (rates.NUMPY.entry - rates.XLA_CPU.entry)
        pays = saved > rates.XLA_CPU.start + work.steps * rates.XLA_CPU.prepare
        wide = _with_batch_axis(plan, varying, self._count)
        if varying and at_once > 0 and (runner.engine == "jax" or (runner.engine == "auto" and pays)):
            Job(wide, tables, runner).check()
            return _vmapped(plan, varying, at_once)
        return lambda tables: runner.run(wide, {k: table.T if k in varying else table for k, table in tables.items()})[
            0
        ]


def _vmapped(plan: Plan, varying: Collection[Hashable], at_once: int) -> Callable[[Tables], np.ndarray]:
    import jax

    from uidjax.engine.tracing import traced

    one = traced(plan)
    keys = [key for key, _ in plan.inputs if not isinstance(key, Constant)]
    axes = [0 if key in varying else None for key in keys]
    many = jax.jit(jax.vmap(lambda *arrays: one(dict(zip(keys, arrays)))[0], axes, axis_size=at_once))

    def function(tables: Tables) -> np.ndarray:
        count = len(tables[next(iter(varying))])
        # The last batch wraps round, so that every batch has the shape that was compiled.
        batches = np.arange(-(-count // at_once) * at_once).reshape(-1, at_once) % count
        with jax.enable_x64(True):
            parts: list[Any] = [
                np.asarray(many(*(tables[key][rows] if key in varying else tables[key] for key in keys)))
                for rows in batches
            ]
        return np.concatenate(parts)[:count]

    return function


def _with_batch_axis(plan: Plan, varying: Collection[Hashable], count: int) -> Plan:
    """What `vmap` does, from plan to plan: it needs no compiling, and runs within any memory limit."""
    build, copies, batch = Builder([*plan.sizes, count]), dict[Step, Step](), (len(plan.sizes),) if count > 1 else ()
    # A step over many operands suits tiny tables. With a batch they are no longer tiny, so it is split again.
    contractor = Contractor(build, Effort(trials=0))
    for step in plan.steps:
        operands, drop = [copies[operand] for operand in step.operands], step.cluster - step.scope
        if step.op is INPUT:
            key, axes = step.detail
            copies[step] = build.input(key, axes + batch if key in varying else axes)
        elif step.op == SUM_PRODUCT and len(set(operands)) == len(operands):
            copies[step] = contractor.contract(operands, drop)
        else:
            copies[step] = contractor.fold(step.op, operands, drop)
    return build.plan(*(copies[output] for output in plan.outputs))
