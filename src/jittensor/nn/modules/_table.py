"""A module as a notebook shows it: a table of its layers and their parameters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from jittensor.api.printing.markup import MONOSPACE, bytes_text, card, counted, escaped, faint, heading, remark
from jittensor.core.parts import parts_of
from jittensor.core.tensor import Tensor
from jittensor.nn.modules.module import Module
from jittensor.nn.parameter import is_lazy

MAX_ROWS, MAX_DEPTH, MAX_SHAPES = 120, 12, 6
_CELL = "padding:2px 10px;vertical-align:top;border-bottom:1px solid rgba(128,128,128,0.25)"


@dataclass
class _Layer:
    """One use of a module. A parameter counts where it is first met, so the counts add up to the total."""

    name: str
    kind: str
    settings: str = ""
    members: list[str] = field(default_factory=list)
    children: list[_Layer] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)  # with those of the descendants
    form: int = 0  # the same for layers that differ only in name
    repeats: int = 1


def module_html(module: Module) -> str | None:
    """None for a subclass that has a `__repr__` of its own, which is then shown instead."""
    if type(module).__repr__ is not Module.__repr__:
        return None
    root, places = _survey(module)
    counts = root.counts
    facts = [counted(counts["parameters"], "parameter")]
    facts += [f"{counts['trainable']:,} trainable"] * (counts["trainable"] != counts["parameters"])
    facts += [f"{counted(counts['lazy'], 'lazy tensor')} not yet counted"] * bool(counts["lazy"])
    facts += [f"{counts['buffers']:,} in buffers"] * bool(counts["buffers"])
    facts += [bytes_text(counts["bytes"]), *sorted(places)[:6], "training" if module.training else "eval"]
    depth = _depth_that_fits(root)
    rows = list(_rows(root, 0, depth))
    columns = ["Layer", "Type", "Holds", "Parameters", "Trainable"][: 4 + (counts["trainable"] != counts["parameters"])]
    head = _row("th", columns)
    body = "".join([_row("td", _cells(layer, level)[: len(columns)]) for layer, level in rows[:MAX_ROWS]])
    style = "border-collapse:collapse;table-layout:auto;margin:2px 0;font-size:12px;color:inherit"
    table = f'<table style="{style}"><thead>{head}</thead><tbody>{body}</tbody></table>'
    notes = [f"{counted(len(rows) - MAX_ROWS, 'more layer')} not shown."] * (len(rows) > MAX_ROWS)
    if any(layer.children for layer, level in rows if level == depth):
        notes.append("Deeper layers are counted but not shown: display a submodule to see them.")
    return card(heading(root.kind, *facts), table, *map(remark, notes))


def _survey(root: Module) -> tuple[_Layer, set[str]]:
    """The tree of layers, and the dtypes and devices of the parameters. No recursion, as models may nest deeply."""
    first_paths: dict[int, str] = {}
    places: set[str] = set()
    layers: list[_Layer] = []
    pending: list[tuple[Module, str, str, list[_Layer]]] = [(root, "", "", [])]
    while pending:
        module, name, path, siblings = pending.pop()
        siblings.append(layer := _Layer(name, module._get_name()))
        layers.append(layer)
        if id(module) in first_paths:
            layer.members.append(f"the same module as {first_paths[id(module)] or 'the whole'}")
            continue
        first_paths[id(module)], layer.settings, prefix = path, module.extra_repr(), path and f"{path}."
        for role, tensors in (("parameters", module._parameters), ("buffers", module._buffers)):
            for key, tensor in tensors.items():
                if tensor is None:
                    continue
                if id(tensor) in first_paths:
                    layer.members += [f"{key} tied to {first_paths[id(tensor)]}"] * (role == "parameters")
                    continue
                first_paths[id(tensor)] = prefix + key
                _count(layer, role, key, tensor)
                places.update([tensor.dtype.name, str(tensor.device)] if role == "parameters" else [])
        children = [(key, child) for key, child in module._modules.items() if child is not None]
        pending += [(child, key, prefix + key, layer.children) for key, child in reversed(children)]
    forms: dict[object, int] = {}
    for layer in reversed(layers):
        for child in layer.children:
            layer.counts.update(child.counts)
        inside = tuple([(child.name, child.form) for child in layer.children])
        form = layer.kind, layer.settings, tuple(layer.members), frozenset(layer.counts.items()), inside
        layer.form, layer.children = forms.setdefault(form, len(forms)), list(_folded(layer.children))
    return layers[0], places


def _count(layer: _Layer, role: str, name: str, tensor: Tensor) -> None:
    if is_lazy(tensor):
        layer.counts["lazy"] += 1
        layer.members.append(f"{name} (lazy)")
        return
    layer.counts[role] += tensor.numel()
    layer.counts["bytes"] += (parts_of(tensor).values if tensor._spec.prefix else tensor).nbytes
    if role == "parameters":
        layer.counts["trainable"] += tensor.numel() * tensor.requires_grad
        layer.members.append(f"{name} {list(tensor._spec.shape)}" + " frozen" * (not tensor.requires_grad))


def _folded(siblings: list[_Layer]) -> Iterator[_Layer]:
    """Numbered neighbours that are alike become one row."""
    for _, group in groupby(siblings, lambda layer: layer.form if layer.name.isdigit() else layer.name):
        first, *others = group
        if others:
            first.name, first.repeats = f"{first.name} to {others[-1].name}", 1 + len(others)
        yield first


def _depth_that_fits(root: _Layer) -> int:
    level, count = root.children, 1 + len(root.children)
    for depth in range(1, MAX_DEPTH):
        level = [child for layer in level for child in layer.children]
        if (count := count + len(level)) > MAX_ROWS:
            return depth
    return MAX_DEPTH


def _rows(layer: _Layer, level: int, depth: int) -> Iterator[tuple[_Layer, int]]:
    yield layer, level
    for child in layer.children if level < depth else ():
        yield from _rows(child, level + 1, depth)


def _cells(layer: _Layer, level: int) -> list[str]:
    times = f"{layer.repeats:,} &times; " * (layer.repeats > 1)
    indent = f"padding-left:{14 * max(0, level - 1)}px;white-space:nowrap;{MONOSPACE}"
    members = [escaped(each, 80) for each in layer.members[:MAX_SHAPES]]
    members += [f"and {len(layer.members) - MAX_SHAPES:,} more"] * (len(layer.members) > MAX_SHAPES)
    counts = [f"{times}{layer.counts[role]:,}" if layer.counts[role] else "0" for role in ("parameters", "trainable")]
    return [
        f'<div style="{indent}">{escaped(layer.name, 60) if level else faint("(all)")}</div>',
        f"{times}<b>{escaped(layer.kind, 60)}</b> {faint(escaped(layer.settings, 120))}",
        ", ".join([f'<span style="white-space:nowrap">{each}</span>' for each in members]),
        *[faint(each) if each == "0" else f"<b>{each}</b>" if layer.children else each for each in counts],
    ]


def _row(tag: str, cells: list[str]) -> str:
    styles = ["text-align:left"] * 3 + ["text-align:right;white-space:nowrap"] * 2
    pairs = zip(cells, styles, strict=False)
    return "<tr>" + "".join([f'<{tag} style="{_CELL};{style}">{cell}</{tag}>' for cell, style in pairs]) + "</tr>"
