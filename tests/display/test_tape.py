import itertools
import random
import re
import weakref
from xml.etree import ElementTree

import pytest

import jittensor as jt
from jittensor import nn
from jittensor.display import tape
from jittensor.display._layout import arrange


def labels(drawing):
    svg = ElementTree.fromstring(re.search("<svg.*</svg>", drawing._repr_html_(), re.DOTALL)[0])
    return [each.text for each in svg.iter("{http://www.w3.org/2000/svg}text")][::2]


def leaf():
    return jt.empty(4, device="meta", requires_grad=True)


def test_nodes_edges_and_names():
    x, model = leaf(), nn.ParameterDict({"scale": nn.Parameter(leaf())})
    first, second = (x * model["scale"]).split(2)
    drawing = tape(first + second, model)
    assert repr(drawing).replace(" on meta", "").splitlines() == [
        "0: AddBackward0 float32[2] -> 1",
        f"1: {first.grad_fn.name()} float32[2], float32[2] -> 2",
        "2: MulBackward0 float32[4] -> 4, 3",
        "3: scale float32[4]",
        "4: leaf float32[4]",
    ]
    assert labels(drawing) == ["AddBackward0", first.grad_fn.name(), "MulBackward0", "scale", "leaf"]
    assert labels(tape(x)) == ["leaf"]


def test_the_tape_is_neither_used_nor_kept():
    x = jt.tensor(3.0, requires_grad=True)
    y = x * x
    before = tape(y)
    y.backward()
    assert x.grad.item() == 6 and repr(tape(y)) == repr(before)
    alive = weakref.ref(x)
    del x, y
    assert alive() is None


def test_long_and_wide_tapes_are_cut():
    x = y = leaf()
    for _ in range(5000):
        y = y * x
    long, wide = tape(y), tape(jt.stack([leaf() for _ in range(500)]))
    assert 100 < len(labels(long)) < 160 and "Only part is drawn" in long._repr_html_()
    assert len(labels(wide)) == 14 and "488 more inputs" in wide._repr_html_()


def test_users_text_stays_text():
    attack = "</text><script>&\0"
    function = type(attack[:-1], (jt.autograd.Function,), {"forward": staticmethod(lambda ctx, x: x * x)})
    model = nn.ParameterDict({attack: nn.Parameter(leaf())})
    assert labels(tape(function.apply(model[attack]), model)) == [f"{attack[:-1]}Backward", f"{attack[:-1]} "]


def test_bad_arguments():
    with pytest.raises(RuntimeError, match="tape: the tensor does not require grad"):
        tape(leaf().detach())
    with pytest.raises(TypeError, match="tape: expected a Tensor"):
        tape(1.0)
    with pytest.raises(TypeError, match="tape: the model must be a Module"):
        tape(leaf(), {})


def test_edges_point_down_and_nothing_overlaps():
    rng = random.Random(0)
    for count in range(1, 40):
        targets = [rng.sample(range(at + 1, count), min(rng.randrange(4), count - at - 1)) for at in range(count)]
        boxes, crossings = arrange([rng.uniform(30, 200) for _ in targets], targets)
        assert all(boxes[end].row > box.row for box, ends in zip(boxes, targets, strict=True) for end in ends)
        for a, b in itertools.combinations(boxes + crossings, 2):
            assert a.row != b.row or abs(a.x - b.x) > (a.width + b.width) / 2
        assert all(each.row == place.row - 1 for place in boxes + crossings for each in place.above)
