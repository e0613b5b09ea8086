import html
import re

import pytest

import jittensor as jt
from jittensor import nn


@pytest.fixture(autouse=True)
def without_data():
    with jt.device("meta"):
        yield


def plain(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).replace("\N{MULTIPLICATION SIGN}", "x").split())


def shown(module):
    """The heading, and the other cells of each row by the layer's name."""
    page = module._repr_html_()
    rows = [[plain(cell) for cell in re.findall("<td.*?</td>", row)] for row in page.split("<tr>")[2:]]
    return plain(page.partition("<table")[0]), {name: cells for name, *cells in rows}


def test_tied_frozen_lazy_and_shared():
    model = nn.ModuleDict({"embed": nn.Embedding(10, 4), "head": nn.Linear(4, 10), "norm": nn.BatchNorm1d(3)})
    model.update({"late": nn.LazyLinear(2), "again": model.norm})
    model.head.weight = model.embed.weight.requires_grad_(False)
    heading, rows = shown(model)
    assert sum(each.numel() for each in model.parameters() if not nn.parameter.is_lazy(each)) == 56
    assert "56 parameters 16 trainable 2 lazy tensors not yet counted 7 in buffers 256 B" in heading
    assert rows["embed"] == ["Embedding 10, 4", "weight [10, 4] frozen", "40", "0"]
    assert rows["head"][1:] == ["weight tied to embed.weight, bias [10]", "10", "10"]
    assert rows["late"][1:] == ["weight (lazy), bias (lazy)", "0", "0"]
    assert rows["again"][1:] == ["the same module as norm", "0", "0"]


def test_only_equal_neighbours_share_a_row():
    model = nn.Sequential(*[nn.Sequential(nn.Linear(2, 2)) for _ in range(5)])
    model[3].requires_grad_(False)
    rows = shown(model)[1]
    assert rows["0 to 2"] == ["3 x Sequential", "", "3 x 6", "3 x 6"]
    assert (rows["3"][2:], rows["4"][2:], rows["(all)"][2:]) == (["6", "0"], ["6", "6"], ["30", "24"])


def test_wide_deep_and_circular_models_are_bounded():
    wide = nn.ModuleDict({f"a{index}": nn.Sequential(nn.PReLU()) for index in range(300)})
    heading, rows = shown(wide)
    assert "300 parameters" in heading and len(rows) == 120 and "181 more layers not shown" in wide._repr_html_()
    deep = innermost = nn.PReLU()
    for _ in range(2000):
        deep = nn.Sequential(deep)
    innermost.owner = deep
    assert "1 parameter " in shown(deep)[0] and deep._repr_html_().count("<tr>") < 20


def test_users_text_stays_text():
    attack = '<img src=x onerror="alert(1)">'
    layer = type(attack, (nn.Module,), {"extra_repr": lambda self: attack + "x" * 10_000})()
    layer.register_parameter(attack, nn.Parameter())
    model = nn.ModuleDict({attack: layer})
    assert "<img" not in model._repr_html_() + layer._repr_html_()
    assert shown(model)[1][attack][0].startswith(f"{attack} {attack}")
    assert len(model._repr_html_()) < 5000


def test_a_subclass_keeps_its_own_text():
    assert type("Own", (nn.Module,), {"__repr__": lambda self: "mine"})()._repr_html_() is None
