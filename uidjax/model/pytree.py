"""A diagram, and its tables, as arguments for JAX's transformations."""

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np

from uidjax.model.diagram import Diagram

jax.tree_util.register_pytree_with_keys(
    Diagram,
    lambda d: ([(jax.tree_util.DictKey(name), leaf) for name, leaf in d.named_leaves], (d.structure, d.terms)),
    Diagram.from_leaves,
    lambda diagram: (diagram.leaves, (diagram.structure, diagram.terms)),
)


@jax.tree_util.register_pytree_with_keys_class
class TableTree(dict[str, Any]):
    """A dictionary of arrays. One that comes from a diagram refuses changes, since they would not reach the diagram."""

    _is_frozen = False

    @classmethod
    def frozen(cls, tables: Mapping[str, Any]) -> "TableTree":
        # Without 64-bit floats, JAX would round every number to seven digits.
        tree = cls(tables)
        if jax.config.read("jax_enable_x64"):
            tree.update(jax.device_put({name: each for name, each in tables.items() if isinstance(each, np.ndarray)}))
        tree._is_frozen = True
        return tree

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Any]], tuple[str, ...]]:
        names = tuple(sorted(self))
        return [(jax.tree_util.DictKey(name), self[name]) for name in names], names

    @classmethod
    def tree_unflatten(cls, names: Iterable[str], arrays: Iterable[Any]) -> "TableTree":
        return cls(zip(names, arrays))

    def __reduce__(self) -> tuple[Any, ...]:
        return TableTree, (dict(self),)


def _guarded(method: Any) -> Any:
    def change(tree: TableTree, *arguments: Any, **keywords: Any) -> Any:
        if tree._is_frozen:
            raise TypeError(
                "A diagram never changes. For one with other numbers, use diagram.with_tables({name: table}). "
                "For a dictionary of your own, use dict(diagram.tables)."
            )
        return method(tree, *arguments, **keywords)

    return change


for _name in ("__setitem__", "__delitem__", "__ior__", "update", "setdefault", "pop", "popitem", "clear"):
    setattr(TableTree, _name, _guarded(getattr(dict, _name)))
