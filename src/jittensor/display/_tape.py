"""The tape as a drawing: the loss at the top, and arrows down the way that gradients flow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush

from jittensor.api.printing.markup import BLUE, MONOSPACE, ORANGE, card, clipped, counted, escaped, heading, remark
from jittensor.autograd.nodes import AccumulateGrad, Node, Port
from jittensor.autograd.views import node_of
from jittensor.core.tensor import Tensor
from jittensor.display._layout import Place, arrange
from jittensor.nn.modules.module import Module

MAX_NODES, MAX_INPUTS = 150, 12
_MAX_LABEL = 40
_CHARACTER, _HEIGHT, _PITCH, _MARGIN = 6.7, 34, 60, 4
_COLOURS = {"result": ORANGE, "leaf": BLUE, "operator": (128, 128, 128), "omitted": (128, 128, 128)}


@dataclass
class _Box:
    kind: str
    title: str
    detail: str
    inputs: list[int] = field(default_factory=list)


class Drawing:
    """A notebook shows it as SVG, and `print` as a list. It holds only text, so it keeps no tensor alive."""

    def __init__(self, boxes: Sequence[_Box]) -> None:
        self._boxes = boxes

    def __repr__(self) -> str:
        lines = [
            f"{number}: {box.title} {box.detail}" + (f" -> {', '.join(map(str, box.inputs))}" if box.inputs else "")
            for number, box in enumerate(self._boxes)
        ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        kinds = [box.kind for box in self._boxes]
        facts = [counted(kinds.count("operator") + kinds.count("result"), "operator")]
        facts.append(f"{kinds.count('leaf'):,} {'leaf' if kinds.count('leaf') == 1 else 'leaves'}")
        cut = remark(f"Only part is drawn: about {MAX_NODES} of the newest nodes, and {MAX_INPUTS} inputs of each.")
        # Where a sanitiser removes the SVG, its text remains, one node to a line.
        frame = f'<div style="max-height:640px;overflow:auto;white-space:pre-line">{_svg(self._boxes)}</div>'
        return card(heading("Tape", *facts), cut if "omitted" in kinds else "", frame)


def tape(loss: Tensor, model: Module | None = None) -> Drawing:
    """Draw the operators that `loss.backward()` would pass through. Leaves take their names from `model`."""
    if not isinstance(loss, Tensor):
        raise TypeError(f"tape: expected a Tensor, got {type(loss).__name__}")
    if not isinstance(model, Module | None):
        raise TypeError(f"tape: the model must be a Module or None, got {type(model).__name__}")
    if (root := node_of(loss)) is None:
        raise RuntimeError("tape: the tensor does not require grad, so it has no tape")
    names = {} if model is None else {parameter._node: name for name, parameter in model.named_parameters()}
    return Drawing(_boxes(root, names))


def _owner(node: Node) -> Node:
    """An operator with several results is one box."""
    return node.edges[0] or node if isinstance(node, Port) else node


def _boxes(root: Node, names: dict[Node, str]) -> list[_Box]:
    """In an order in which every edge leads to a later box."""
    results = {_owner(root): {root: None}}  # of each node met so far, those that are used
    inputs: dict[Node, list[Node]] = {}
    ready = [_owner(root)]
    while ready and len(results) < MAX_NODES:
        node = heappop(ready)
        inputs[node] = []
        for edge in filter(None, node.edges[:MAX_INPUTS]):
            if (owner := _owner(edge)) not in results and owner.edges:
                heappush(ready, owner)
            results.setdefault(owner, {})[edge] = None
            inputs[node].append(owner)
    numbers = {node: number for number, node in enumerate(sorted(results))}
    boxes: list[_Box] = []
    rests: list[_Box] = []
    for node in numbers:
        detail = ", ".join([str(each.spec) for each in sorted(results[node], reverse=True)])
        if isinstance(node, AccumulateGrad):
            box = _Box("leaf", names.get(node, "leaf"), detail)
        else:
            box = _Box("operator" if boxes else "result", node.name(), detail)
        box.inputs = list(dict.fromkeys([numbers[each] for each in inputs.get(node, ())]))
        if (left_out := len(node.edges) - MAX_INPUTS * (node in inputs)) > 0:
            box.inputs.append(len(numbers) + len(rests))
            rests.append(
                _Box("omitted", "not drawn", counted(left_out, "more input") if node in inputs else "the rest")
            )
        boxes.append(box)
    return boxes + rests


def _svg(boxes: Sequence[_Box]) -> str:
    widths = [16 + _CHARACTER * min(_MAX_LABEL, max(len(box.title), len(box.detail))) for box in boxes]
    places, crossings = arrange(widths, [box.inputs for box in boxes])
    width = max([place.x + place.width / 2 for place in (*places, *crossings)]) + 2 * _MARGIN
    height = max([place.row for place in places]) * _PITCH + _HEIGHT + 2 * _MARGIN
    lines = "".join([step for place in (*places, *crossings) for step in _lines_into(place)])
    heads = "".join([f"M{place.x - 3.5:.0f} {place.row * _PITCH - 6}h7l-3.5 6z" for place in places if place.above])
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="the tape" text-anchor="middle" '
        f'viewBox="{-_MARGIN} {-_MARGIN} {width:.0f} {height}" width="{width:.0f}" height="{height}" '
        f'style="{MONOSPACE};font-size:11px;max-width:none;display:block" fill="currentColor">'
        f'<g opacity="0.55"><path d="{lines}" fill="none" stroke="currentColor"/><path d="{heads}"/></g>'
        f"{''.join(map(_shape, boxes, places))}</svg>"
    )


def _lines_into(place: Place) -> Iterator[str]:
    top = place.row * _PITCH
    start, end = top - _PITCH + _HEIGHT, top - 5 * bool(place.width)
    for each in place.above:
        yield f"M{each.x:.0f} {start}C{each.x:.0f} {end - 4} {place.x:.0f} {start + 4} {place.x:.0f} {end}"
    if not place.width:
        yield f"v{_HEIGHT}"


def _shape(box: _Box, place: Place) -> str:
    colour, top = f"rgb{_COLOURS[box.kind]}", place.row * _PITCH
    look = 'fill-opacity="0" stroke-dasharray="4 3"' if box.kind == "omitted" else 'fill-opacity="0.15"'
    # The end of a parameter's path says more than its start.
    title = clipped(box.title[::-1], _MAX_LABEL)[::-1]
    return (
        f'<rect x="{place.x - place.width / 2:.0f}" y="{top}" width="{place.width:.0f}" height="{_HEIGHT}" rx="5" '
        f'fill="{colour}" stroke="{colour}" {look}/>'
        f'<text x="{place.x:.0f}" y="{top + 14}" font-weight="bold">{escaped(title)}</text> '
        f'<text x="{place.x:.0f}" y="{top + 28}" opacity="0.75">{escaped(box.detail, _MAX_LABEL)}</text>\n'
    )
