import pickle
import random
import subprocess
import sys

import pytest

from jittensor.schema.signature import Alias, FunctionSchema, SchemaError, Symbol

parse = FunctionSchema.parse


def argument(text):
    return parse(f"f({text}) -> ()").arguments[0]


@pytest.mark.parametrize(
    "text",
    [
        "f() -> ()",
        "ns::f.o(*, int a=1) -> int",
        "f(Tensor self) -> (Tensor output)",
        "f(Tensor self) -> Tensor output",
        "f(Tensor(a|b -> *) x, Tensor(c! -> c|d) y, Tensor(e!)? z, Tensor?(f!) v, Tensor[](g) w) -> Tensor(a)[]",
        "f(int[][] a=[[1, 2], [3]], int?[2]? b=None, Dimname[1] c, Future d) -> (int[][] a, Tensor? b)",
        """f(str a=", ) -> (", str b='[*', str[] c=["],", 'x']) -> ()""",
        "f(std::array<bool,4> mask, IntList[2] s={1,1}, int r=Reduction::Mean, BoolTensor? m={}) -> void",
    ],
)
def test_prints_back_unchanged(text):
    schema = parse(text)
    assert str(schema) == text
    assert {schema} == {parse(text), pickle.loads(pickle.dumps(schema))}


def test_irregular_spacing_is_normalised():
    assert str(parse(" f( Tensor  x ,int y = 1 )->( Tensor,int ) ")) == "f(Tensor x, int y=1) -> (Tensor, int)"


def test_parts():
    schema = parse("aten::max.dim_max(Tensor(a -> *) self, *, int dim=0, Tensor(b!) out) -> (Tensor(b!) values, int)")
    assert (schema.namespace, schema.name, schema.overload) == ("aten", "max", "dim_max")
    assert schema.full_name == "max.dim_max"
    assert [(a.name, a.alias, a.default, a.keyword_only, a.is_out) for a in schema.arguments] == [
        ("self", Alias(("a",), False, ("*",)), None, False, False),
        ("dim", None, "0", True, False),
        ("out", Alias(("b",), True), None, True, True),
    ]
    assert [(r.name, r.type.base) for r in schema.returns] == [("values", "Tensor"), (None, "int")]


@pytest.mark.parametrize(
    ("text", "is_list", "size", "optional", "element_optional", "element"),
    [
        ("Tensor", False, None, False, False, "None"),
        ("Tensor?", False, None, True, False, "None"),
        ("Tensor?[]", True, None, False, True, "Tensor?"),
        ("SymInt[2]?", True, 2, True, False, "SymInt"),
        ("int?[3]?", True, 3, True, True, "int?"),
        ("int[2][]", True, None, False, False, "int[2]"),
    ],
)
def test_types(text, is_list, size, optional, element_optional, element):
    t = argument(f"{text} x").type
    assert (t.is_list, t.size, t.optional, t.element_optional) == (is_list, size, optional, element_optional)
    assert (str(t), str(t.element)) == (text, element)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("int[2]? x=None", None),
        ("bool x=False", False),
        ("Scalar x=-1", -1),
        ("float x=1", 1.0),
        ("float x=1e-05", 1e-5),
        ("float x=-inf", float("-inf")),
        ("int[2] x=1", (1, 1)),
        ("int[2] x=[]", ()),
        ("int[1] x=[-2,-1]", (-2, -1)),
        ("int[][] x=[[1], []]", ((1,), ())),
        ("str x='None'", "None"),
        (r'str x="\"a\n\\"', '"a\n\\'),
        ("int x=Mean", Symbol("Mean")),
    ],
)
def test_default_values(text, value):
    assert repr(argument(text).default_value) == repr(value)


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("add(Tensor self) -> Tensor", ""),
        ("add_(Tensor(a!) self) -> Tensor(a!)", "inplace"),
        ("_foreach_add_(Tensor(a!)[] self) -> ()", "inplace"),
        ("__iand__(Tensor(a!) self) -> Tensor(a!)", "inplace"),
        ("__invert__(Tensor(a!) self) -> Tensor(a!)", ""),
        ("set_data(Tensor(a!) self) -> ()", ""),
        ("odd_() -> ()", ""),
        ("add.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)", "out"),
        ("split(Tensor(a -> *) self) -> Tensor(a)[]", "view"),
    ],
)
def test_kinds(text, kinds):
    assert [kind for kind in ("inplace", "out", "view") if getattr(parse(text), f"is_{kind}")] == kinds.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected NAME"),
        ("f.a.b() -> ()", "expected NAME"),
        ("f(Tensor x)", "expected '->'"),
        ("f(Tensor x -> Tensor", "missing"),
        ("f(Tensor x) ->", "malformed return"),
        ("f() -> Tensor, Tensor", "malformed return"),
        ("f() -> int x=1", "malformed return"),
        ("f() -> (int) x", "after the returns"),
        ("f(Tensor) -> ()", "malformed argument"),
        ("f(int x,) -> ()", "malformed argument"),
        ("f(int[99999999999] x=1) -> ()", "malformed argument"),
        ("f(int[][][] x) -> ()", "two deep"),
        ("f(int x, int x) -> ()", "duplicate argument 'x'"),
        ("f(int x, *) -> ()", "must appear once"),
        ("f(*, int x, *, int y) -> ()", "must appear once"),
        ("f(Tensor(a!!) x) -> ()", "malformed alias"),
        ("f(int x=1 int y=2) -> ()", "malformed default"),
        ("f(str x='a) -> ()", "unbalanced"),
        pytest.param("f(int[] x=" + "[" * 4000 + "]" * 4000 + ") -> ()", "too deeply nested", id="deep"),
        pytest.param("f(" + "int x, " * 2000 + ") -> ()", "longer than", id="long"),
    ],
)
def test_malformed(text, message):
    with pytest.raises(SchemaError, match=message):
        parse(text)


def test_damaged_signatures_are_refused_or_read_faithfully(aten):
    rng = random.Random(0)
    for declaration in aten:
        text = str(declaration.schema)
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", *"()[]{}<>,*?!=|'\"\\-. 0é"]) + text[at + rng.randrange(2) :]
        try:
            schema = parse(text)
        except SchemaError:
            continue
        assert str(schema).replace(" ", "") == text.replace(" ", "")


def test_agrees_with_pytorchs_parser(aten):
    import torch

    for declaration in aten:
        schema = declaration.schema
        theirs = torch._C.parse_schema(f"aten::{schema}")
        assert [r.name or "" for r in schema.returns] == [r.name for r in theirs.returns]
        for a, b in zip(schema.arguments, theirs.arguments, strict=True):
            assert (a.name, a.keyword_only, a.is_write, a.is_out) == (b.name, b.kwarg_only, b.is_write, b.is_out)
            assert (a.default is not None, a.type.size) == (b.has_default_value(), b.N)
            if not isinstance(a.default_value, Symbol):
                value = tuple(b.default_value) if isinstance(b.default_value, list) else b.default_value
                assert repr(a.default_value) == repr(value), schema


def test_signatures_do_not_load_yaml():
    code = "import sys; sys.modules['yaml'] = None; import jittensor.schema.signature, jittensor.schema.variants"
    # A bare parent package keeps this about the schema alone.
    stub = "import sys, importlib.util as u; sys.modules['jittensor'] = u.module_from_spec(u.find_spec('jittensor')); "
    assert subprocess.run([sys.executable, "-c", stub + code]).returncode == 0
