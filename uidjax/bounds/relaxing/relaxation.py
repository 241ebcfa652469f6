"""The normalised relaxation: a plan of small steps whose value is at least the MEU.

It goes from the last decisions back to the first with a list of pieces. A random variable leaves a piece by its own
table, so no probability mass is ever inflated. A hidden variable is averaged together with its evidence where that
fits, and is otherwise treated as seen. With a budget that is large enough, nothing is lost.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from uidjax.bounds import route
from uidjax.bounds.limits import check_time
from uidjax.bounds.relaxing.averaging import averaged, conditioned, nested
from uidjax.bounds.relaxing.guide import Guide
from uidjax.bounds.relaxing.maximising import grouped, maximised
from uidjax.bounds.relaxing.pieces import Budget, Piece, Pieces, Shifting, Style
from uidjax.collector import collector_paused
from uidjax.model.network import Network, Tables
from uidjax.plan.knowledge import Knowledge, soonest_evidence
from uidjax.plan.sdag import Branch, SDag, build_sdag
from uidjax.plan.steps import SUM_PRODUCT, Plan
from uidjax.strategy.histories import random_ancestors

MOST_SEARCHED_DECISIONS = 12
PLAIN = Style()
MANY_PIECES = 64
STRIDE = 4
MOST_ROLLED = 40
"""More pieces than this are added up in groups, which loses a little and saves most of the steps."""


def relaxed_plan(network: Network, ibound: int) -> tuple[Plan, Tables]:
    """A plan whose one output is an upper bound on the MEU for any tables, and the further inputs that it reads.

    It looks at no numbers. Run it on `{**tables_of(diagram), **inputs}`, with rows that sum to 1. Of the inputs, those
    under `("shift", i)` are flat arrays of zeros that may take any other values, and the rest must stay as they are.

    >>> import uidjax
    >>> from uidjax.engine.runner import Runner
    >>> from uidjax.model.network import network_of, tables_of
    >>> car = uidjax.example("used-car")
    >>> plan, inputs = relaxed_plan(network_of(car), ibound=10)
    >>> Runner().run(plan, {**tables_of(car), **inputs})[0].round(2).item()
    214.76
    """
    sdag = route.stretches(network)
    if 0 < route.looseness(network.timing, sdag) <= MOST_SEARCHED_DECISIONS:
        sdag = build_sdag(network.names, network.timing)
    relaxation = Relaxation(network, sdag, Budget(ibound + 1), Guide(network), shifting="both")
    return relaxation.plan(), relaxation.pieces.inputs


class Relaxation:
    """Bounds the best value of the strategies that follow `sdag`: an S-DAG, or one of the paths of `route`.

    Planning stops with a `TooLargeError` at the `deadline`, a `time.monotonic()` value.
    """

    def __init__(
        self,
        network: Network,
        sdag: SDag,
        budget: Budget,
        guide: Guide,
        *,
        style: Style = PLAIN,
        shifting: Shifting = "matched",
        deadline: float = math.inf,
    ) -> None:
        self.network = network
        self.sdag = sdag
        self._deadline = deadline
        # The choice among n branches is one more variable, with n states.
        forks = range(max(map(len, sdag.branches.values())) + 1)
        self.pieces = Pieces(network, budget, guide, (*network.sizes, *forks), style, shifting)
        self.stakes: dict[int, list[Piece]] = {}
        """For each decision, the pieces by which to choose. They hold no variable that it or a later one causes."""
        self._soonest = soonest_evidence(network)
        self._is_single = sdag.path_count == 1
        with collector_paused():
            self.total = self.pieces.add([self.pieces.constant(0.0), *[piece.step for piece in self._eliminate()]])

    def plan(self) -> Plan:
        return self.pieces.build.plan(self.total)

    def decide(self, pieces: list[Piece], decision: int, knowledge: Knowledge | None) -> list[Piece]:
        """Eliminates a decision. Without `knowledge`, it sees every variable of the pieces."""
        bucket = [piece for piece in pieces if decision in piece.scope]
        groups = grouped(self.pieces, bucket)
        if knowledge:
            groups = grouped(self.pieces, [conditioned(self.pieces, group, knowledge) for group in groups])
        self.stakes[decision] = groups
        return [piece for piece in pieces if decision not in piece.scope] + maximised(self.pieces, groups, decision)

    def _eliminate(self) -> list[Piece]:
        joining, never_joining = self._rewards_by_decision()
        futures: dict[int, list[Piece]] = {}
        for junction, branches in self.sdag.branches.items():
            knowledge = Knowledge(self.network, self._soonest, junction)
            options = []
            for branch in branches:
                rewards = [joining.get(decision, ()) for decision in branch.decisions]
                fresh = {
                    node: None for each in rewards for causes, node in each if causes | branch.after == branch.after
                }
                future = futures.pop(branch.after) if self._is_single else futures[branch.after]
                options.append(self._back_along(branch, [*future, *map(self.pieces.reward, fresh)], knowledge))
            futures[junction] = self._merge(options, knowledge) if len(options) > 1 else options[0] if options else []
        return self._rolled_up([*futures[0], *map(self.pieces.reward, never_joining)])

    def _rewards_by_decision(self) -> tuple[dict[int, list[tuple[int, int]]], list[int]]:
        """Files each reward under the last decisions that influence it."""
        network, joining, never_joining = self.network, dict[int, list[tuple[int, int]]](), []
        for reward in network.rewards:
            causes = 0
            for variable in network.axes[reward]:
                causes |= network.causes[variable]
            for bit in network.timing.latest(causes):
                joining.setdefault(network.timing.decisions[bit], []).append((causes, reward))
            if not causes:
                never_joining.append(reward)
        return joining, never_joining

    def _back_along(self, branch: Branch, future: list[Piece], knowledge: Knowledge) -> list[Piece]:
        network, own = self.network, branch.after ^ branch.before
        causes, decisions = network.causes, network.decision_set
        touched, untouched = list[Piece](), list[Piece]()
        for piece in future:
            (touched if any(causes[variable] & own for variable in piece.scope) else untouched).append(piece)
        # In a loose stretch, whatever might be seen on the way is as good as chosen.
        early = route.seen_early(network.timing, branch) if self._is_single else []
        chosen = {variable for variable in random_ancestors(network, early) if causes[variable] & own}

        def is_due(variable: int) -> bool:
            if variable in decisions or variable in chosen:
                return False
            return bool(causes[variable] & own) or not (early or knowledge.informs(variable))

        pieces = averaged(self.pieces, touched, is_due, self._check_time)
        for variable in [*sorted(chosen, reverse=True), *reversed(branch.decisions)]:
            self._check_time()
            pieces = self.decide(pieces, variable, None if early else knowledge)
        return untouched + pieces

    def _merge(self, options: list[list[Piece]], knowledge: Knowledge) -> list[Piece]:
        """The best of several branches, as a decision among the pieces in which they differ."""
        algebra, fork = self.pieces, len(self.network.sizes) + len(options)
        shared = Counter(piece.step for piece in options[0])
        for option in options[1:]:
            shared &= Counter(piece.step for piece in option)
        common, rivals = [], []
        for index, option in enumerate(options):
            key, left = ("branch", index, len(options)), shared.copy()
            algebra.inputs[key] = np.eye(len(options))[index]
            differing = []
            for piece in option:
                left[piece.step] -= 1
                if left[piece.step] < 0:
                    differing.append(conditioned(algebra, piece, knowledge))
                elif not index:
                    common.append(piece)
            while differing:
                piece = differing.pop()
                if algebra.fits(piece.scope | {fork}):
                    step = algebra.build.step(SUM_PRODUCT, [piece.step, algebra.build.input(key, (fork,))])
                    rivals.append(Piece(step, {**piece.pulls, fork: piece.strength}))
                else:
                    differing += algebra.split(piece, min(piece.scope, key=piece.pulls.__getitem__))
        return common + maximised(algebra, grouped(algebra, rivals), fork)

    def _rolled_up(self, pieces: Sequence[Piece]) -> list[Piece]:
        """Averages over everything. Many pieces share the work, each joining when the others have come back to it."""
        waiting, rolled = sorted(pieces, key=_latest), list[Piece]()
        while waiting:
            count = len(waiting) if len(waiting) <= MANY_PIECES else STRIDE
            rolled += waiting[-count:]
            del waiting[-count:]
            if waiting and len(rolled) > MOST_ROLLED:
                rolled = grouped(self.pieces, rolled)
            rolled = averaged(self.pieces, rolled, _after(_latest(waiting[-1]) if waiting else -1), self._check_time)
        return nested(self.pieces, rolled)

    def _check_time(self) -> None:
        check_time(self._deadline)


def _latest(piece: Piece) -> int:
    return max(piece.scope, default=-1)


def _after(cut: int) -> Callable[[int], bool]:
    return lambda variable: variable > cut
