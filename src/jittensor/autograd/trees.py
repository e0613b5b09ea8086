"""Nested tuples, lists and dictionaries, as a flat list of their leaves and a structure."""

from __future__ import annotations

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from jittensor.core.shapes import Size

MAX_DEPTH = 100
_MAPPINGS = (dict, OrderedDict, defaultdict)


class Structure(NamedTuple):
    kind: Any  # the container's class, or None for a leaf
    keys: tuple[Any, ...] = ()
    children: tuple[Structure, ...] = ()
    default_factory: Any = None

    @property
    def length(self) -> int:
        """The number of leaves."""
        return 1 if self.kind is None else sum([child.length for child in self.children])

    def fill(self, leaves: Iterable[Any]) -> Any:
        """Containers like those that were flattened, holding other leaves."""
        return self._take(iter(leaves))

    def _take(self, leaves: Iterator[Any]) -> Any:
        kind = self.kind
        if kind is None:
            return next(leaves)
        items = [child._take(leaves) for child in self.children]
        if kind in _MAPPINGS:
            pairs = zip(self.keys, items, strict=True)
            return defaultdict(self.default_factory, pairs) if kind is defaultdict else kind(pairs)
        return kind._make(items) if hasattr(kind, "_make") else kind(items)

    def spread(self, prefix: Any) -> list[Any] | None:
        """For each leaf, the leaf of `prefix` that stands at or above it. None if the two do not fit."""
        if not _is_container(prefix):
            return [prefix] * self.length
        if (
            self.kind is None
            or len(prefix) != len(self.children)
            or isinstance(prefix, dict) != (self.kind in _MAPPINGS)
        ):
            return None
        if isinstance(prefix, dict):
            if prefix.keys() != set(self.keys):
                return None
            prefix = [prefix[key] for key in self.keys]
        found = []
        for child, part in zip(self.children, prefix, strict=True):
            if (leaves := child.spread(part)) is None:
                return None
            found += leaves
        return found

    def match(self, tree: Any) -> list[Any] | None:
        """The leaves of `tree` in this structure's order, or None if it has another structure."""
        leaves = self.spread(tree)
        return leaves if leaves is not None and len(leaves) == len(flatten(tree)[0]) else None

    def __repr__(self) -> str:
        return repr(self.fill(["*"] * self.length)).replace("'*'", "*")


_LEAF = Structure(None)


def _is_container(value: Any) -> bool:
    kind = value.__class__
    return kind is list or kind in _MAPPINGS or kind is deque or (isinstance(value, tuple) and kind is not Size)


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _collect(tree, leaves, 0)


def _collect(tree: Any, leaves: list[Any], depth: int) -> Structure:
    if not _is_container(tree):
        leaves.append(tree)
        return _LEAF
    if depth == MAX_DEPTH:
        raise ValueError(f"containers can be nested at most {MAX_DEPTH} deep, and cannot hold themselves")
    is_mapping = isinstance(tree, dict)
    children = tuple([_collect(item, leaves, depth + 1) for item in (tree.values() if is_mapping else tree)])
    return Structure(
        tree.__class__, tuple(tree) if is_mapping else (), children, getattr(tree, "default_factory", None)
    )


def map_tree(function: Callable[[Any], Any], tree: Any) -> Any:
    leaves, structure = flatten(tree)
    return structure.fill(map(function, leaves))
