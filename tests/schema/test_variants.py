import pytest

from jittensor.schema.signature import FunctionSchema, SchemaError
from jittensor.schema.variants import derive, same_inputs

parse = FunctionSchema.parse
OPTIONS = "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None"


def test_every_autogen_has_pytorchs_signature(aten):
    import torch

    compared = 0
    for declaration in aten:
        for name in declaration.autogen:
            schema = derive(declaration.schema, name)
            assert parse(str(schema)) == schema
            assert same_inputs(schema, declaration.schema)
            # PyTorch ignores the autogen of an operator that has only an implicit composite kernel.
            if operator := getattr(getattr(torch.ops.aten, schema.name), schema.overload or "default", None):
                assert torch._C.parse_schema(f"aten::{schema}") == operator._schema
                compared += 1
    assert compared >= 520


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("exp", "exp_"),
        ("exp", "exp.out"),
        ("exp_", "exp"),
        ("exp_", "exp.out"),
        ("add.Tensor", "add_.Tensor"),
        ("add.Tensor", "add.out"),
        ("__and__.Tensor", "__iand__.Tensor"),
        ("__iand__.Tensor", "__and__.Tensor"),
        ("pow.Tensor_Scalar", "pow_.Scalar"),
        ("pow_.Scalar", "pow.Tensor_Scalar"),
        ("div_.Tensor_mode", "div.out_mode"),
        ("squeeze.dim", "squeeze_.dim"),
        ("_foreach_add.List", "_foreach_add_.List"),
        ("sum.dim_IntList", "sum.IntList_out"),
        ("zeros", "zeros.out"),
        ("topk", "topk.values"),
        ("threshold_backward", "threshold_backward.grad_input"),
    ],
)
def test_derives_what_pytorch_writes_out(aten, source, target):
    schemas = {declaration.schema.full_name: declaration.schema for declaration in aten}
    assert str(derive(schemas[source], target)) == str(schemas[target])


def test_keeps_the_namespace_and_numbers_unnamed_outs():
    assert str(derive(parse("ns::f(Tensor x) -> (Tensor, Tensor)"), "f.pair")) == (
        "ns::f.pair(Tensor x, *, Tensor(a!) out0, Tensor(b!) out1) -> (Tensor(a!), Tensor(b!))"
    )


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("f(Tensor x) -> Tensor", "g.out", "another form"),
        ("f(Tensor x) -> Tensor", "f", "another form"),
        ("f(Tensor x) -> Tensor", "f.a.b", "NAME.OVERLOAD"),
        ("f(Tensor x) -> Tensor", "f_functional", "functional already"),
        ("f.a(Tensor x) -> Tensor", "f", "needs an overload"),
        ("f(Tensor out) -> Tensor", "f.out", "name of another argument"),
        ("f(int x) -> Tensor", "f_", "first argument"),
        ("f(Tensor x) -> (Tensor, Tensor)", "f_", "one return"),
        ("f(Tensor x) -> bool", "f.out", "no tensor"),
        ("f(Tensor(a) x) -> Tensor(a)", "f.out", "view"),
        ("f_(Tensor(a!) x) -> Tensor(a!)", "f_.a", "in-place already"),
        ("f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)", "f", "from an out form"),
    ],
)
def test_refuses(source, name, message):
    with pytest.raises(SchemaError, match=f"cannot derive '{name}' from f.*{message}"):
        derive(parse(source), name)


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("f(Tensor x, int n=1)", "f_.a(Tensor(a!) x, int n)", True),
        (f"f(int n, *, {OPTIONS})", "f.out(int n, *, Tensor(a!) out)", True),
        ("f(Tensor x, *, ScalarType? dtype=None)", "f.out(Tensor x, *, Tensor(a!) out)", False),
        ("f(Tensor x)", "g(Tensor x)", False),
        ("f(Tensor x)", "f_(Tensor(a!) y)", False),
        ("f(Tensor x, Tensor y)", "f_(Tensor(a!) x, Scalar y)", False),
    ],
)
def test_same_inputs(a, b, same):
    a, b = parse(f"{a} -> ()"), parse(f"{b} -> ()")
    assert same_inputs(a, b) == same_inputs(b, a) == same
