"""A lowered diagram, with the way from the user's tables to its own and from its names back to the user's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from uidjax.model import Diagram, Node
from uidjax.model.network import Network, Tables, network_of, tables_of
from uidjax.plan.steps import INPUT, Builder, Plan, Step


class Recipes:
    """Steps that compute a model's tables from the user's, whose keys are their names.

    Since they are steps, gradients, batches and memory limits pass through a lowering as through any other plan.
    """

    def __init__(self, source: Diagram) -> None:
        self._source = source
        self.variables = {node.name: variable for variable, node in enumerate(source.sorted_nodes)}
        self.build = Builder([len(node.states) or 1 for node in source.sorted_nodes])
        self.steps: dict[str, Step] = {}
        """By the name of each node that does not simply keep the user's table."""
        self.unfloored: dict[str, Step] = {}
        """For tables in whose steps zeros are raised to a floor, the same with true zeros."""
        self.log_evidence = self.build.constant(0.0)
        """The logarithm of the evidence's probability."""

    def axes(self, node: Node) -> tuple[int, ...]:
        """Helper nodes, like all variables with one state, are on no table's axes."""
        variables = [self.variables[name] for name in node.axes if name in self.variables]
        return tuple([variable for variable in variables if self.build.sizes[variable] > 1])

    def table(self, name: str) -> Step:
        return self.steps.get(name) or self.source_table(name)

    def source_table(self, name: str) -> Step:
        return self.build.input(name, self.axes(self._source[name]))

    def negated(self, cost: Step) -> Step:
        return self.build.pair("multiply", cost, self.build.constant(-1.0))


@dataclass(frozen=True, eq=False)
class Model:
    written: Diagram
    """As the user wrote it."""
    source: Diagram
    """The same in plain numbers, with helper nodes for revelation, infinities and likelihoods."""
    diagram: Diagram
    """As the solvers see it. It has a node of the same name for each of the source's, and some helper nodes."""
    evidence: Mapping[str, str] = field(default_factory=dict)
    log_evidence: float = 0.0
    origins: Mapping[str, str] = field(default_factory=dict)
    """For each helper node, the node that it stands for.

    A utility holds a decision's cost, a decision keeps its turn, an observable is a view of a revealed node, and a
    constraint holds a reward's infinities.
    """
    inputs: Tables = field(default_factory=dict)
    """What the recipes read besides the source's tables, or in their place."""
    recipes: Recipes | None = None

    @property
    def views(self) -> dict[str, str]:
        return views_in(self.diagram, self.origins)

    @cached_property
    def network(self) -> Network:
        return network_of(self.diagram)

    @cached_property
    def tables(self) -> Tables:
        return tables_of(self.diagram)

    @property
    def source_tables(self) -> Tables:
        """What a composed plan reads."""
        return {**{node.name: node.table for node in self.source}, **self.inputs}

    def compose(self, plan: Plan) -> Plan:
        """A plan over `tables` as one over `source_tables`, with the evidence's log probability as a last output."""
        recipes, nodes = self.recipes or Recipes(self.source), self.diagram.sorted_nodes
        read = {key: axes for key, axes in plan.inputs if isinstance(key, int)}
        # The plan may number the variables in its own way. Those that it never sees come after its own.
        numbers = {variable: len(plan.sizes) + variable for variable in recipes.variables.values()}
        steps = []
        for key, axes in read.items():
            numbers.update(zip(recipes.axes(nodes[key]), axes))
            table = recipes.table(nodes[key].name)
            steps.append(recipes.negated(table) if nodes[key].kind == "decision" else table)
        build = Builder([*plan.sizes, *recipes.build.sizes])

        def renumber(build: Builder, step: Step, operands: list[Step]) -> Step:
            if step.op is INPUT:
                return build.input(step.detail.key, tuple([numbers[variable] for variable in step.detail.axes]))
            return build.step(step.op, operands, [numbers[variable] for variable in step.eliminated])

        exact = [recipes.unfloored.get(nodes[key].name, step) for key, step in zip(read, steps)]
        *tables, log_evidence = (
            recipes.build.plan(*steps, *exact, recipes.log_evidence).rewrite(renumber, build).outputs
        )
        by_key, exact_by_key = dict(zip(read, tables)), dict(zip(read, tables[len(read) :]))

        def substitute(build: Builder, step: Step, operands: list[Step]) -> Step | None:
            if step.op.combine == "greater" and step.operands[0].op is INPUT:
                return build.copy(step, [exact_by_key.get(step.operands[0].detail.key, operands[0]), operands[1]])
            return by_key.get(step.detail.key) if step.op is INPUT else None

        composed = plan.rewrite(substitute, build)
        return build.plan(*composed.outputs, log_evidence)


def views_in(diagram: Diagram, origins: Mapping[str, str]) -> dict[str, str]:
    """For each view, the node that it shows."""
    return {helper: name for helper, name in origins.items() if diagram[helper].is_random}
