"""Makes `Diagram` a pytree as soon as JAX is imported, whenever that is. Importing it here would take a second."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from typing import Any


def register_with_jax() -> None:
    if "jax" in sys.modules:
        importlib.import_module("uidjax.model.pytree")
    else:
        sys.meta_path.insert(0, _AfterJax())


class _AfterJax:
    """Finds JAX as usual, and takes itself off the list of finders once that has loaded."""

    _is_searching = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name != "jax" or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None:
            load = spec.loader.exec_module

            def load_and_register(module: Any) -> None:
                load(module)
                sys.meta_path.remove(self)
                register_with_jax()

            spec.loader.exec_module = load_and_register
        return spec
