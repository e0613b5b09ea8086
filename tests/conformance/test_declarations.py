"""Our declarations beside ATen's, and the errors that a faulty one gives."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from jittensor.autograd.rules import derivative_of
from jittensor.dispatch import catalog, layouts, table
from jittensor.dispatch.operators import Operator
from jittensor.schema.declarations import read_declarations
from jittensor.schema.diff import operators_by_name
from jittensor.schema.signature import SchemaError


@pytest.fixture(scope="module")
def aten():
    path = Path(find_spec("torchgen").origin).parent / "packaged/ATen/native/native_functions.yaml"
    return {name: found[0] for name, found in operators_by_name(read_declarations(path)).items()}


def public_entries():
    return [each.entry for each in table.all_operators() if "::" not in each.name]


def test_signatures_equal_atens(aten):
    ours = {entry.full_name: entry.signature for entry in public_entries()}
    assert len(ours) > 400
    assert ours == {name: str(aten[name].schema) for name in ours if name in aten}


def test_operators_are_offered_where_atens_are(aten):
    def places(declarations):
        """Python binds all the overloads of a name together, so only their union shows."""
        found = {}
        for name, variants, python_module in declarations:
            found.setdefault(name, set()).update(python_module or "torch" if v == "function" else v for v in variants)
        return found

    # An out form alone does not make a function public.
    entries = [entry for entry in public_entries() if not entry.overload.endswith("out")]
    ours = places((entry.name, entry.variants, entry.python_module) for entry in entries)
    theirs = places(
        (x.schema.name, x.declaration.variants, x.declaration.python_module) for x in aten.values() if x.schema
    )
    assert {name: found - theirs[name] for name, found in ours.items() if found - theirs[name]} == {}


def test_every_operator_has_its_kernels():
    for operator in table.all_operators():
        operator.check()


def test_every_differentiable_dense_kernel_has_a_forward_rule():
    """Views need none, and the steps that take sparse or nested tensors as they are have none."""
    kernels = [each for each in table.all_operators() if not each.is_implicit and layouts.test_for_layouts(each)]
    found = {each.name: derivative_of(each) for each in kernels if not re.search(r"\(a( -> \*)?\)", str(each.schema))}
    assert sum(bool(each.rules) for each in found.values()) > 300
    assert [name for name, each in found.items() if each.rules and each.forward is None] == []


VALID = """\
- func: jittensor::first(Tensor self) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.clone

- func: jittensor::second(Tensor self) -> Tensor
"""


@pytest.mark.parametrize(
    ("fields", "line", "problem"),
    [
        ("  dispach:\n    CPU: cpu.copy\n", 6, "unknown field 'dispach'"),
        ("  dispatch:\n    GPU: cpu.copy\n", 5, "unknown dispatch key GPU"),
        ("  dispatch:\n    Meta: meta.absent\n", 5, "the kernel meta.absent does not exist"),
        ("  dispatch:\n    Meta: absent.copy\n", 5, "the kernel absent.copy does not exist"),
        ("  dispatch:\n    CPU: cpu.launch_map\n", 5, "needs a Meta kernel"),
        ("", 5, "it has no kernel"),
    ],
)
def test_a_faulty_declaration_gives_its_file_and_line(tmp_path, fields, line, problem):
    path = tmp_path / "pointwise" / "ops.yaml"  # the folder names the family in which kernels are looked up
    path.parent.mkdir()
    path.write_text(VALID + fields)
    with pytest.raises(SchemaError, match=f"^{re.escape(str(path))}:{line}: .*{problem}"):
        Operator(catalog.Entry(*catalog.read_records(str(path))[-1], str(path))).check()
