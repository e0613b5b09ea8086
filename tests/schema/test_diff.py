import pytest

from jittensor.schema.diff import SetChange, breaking_reasons, diff_declarations
from jittensor.schema.signature import FunctionSchema


def reasons(old, new):
    schemas = [FunctionSchema.parse(f"f{text}" if "->" in text else f"f({text}) -> ()") for text in (old, new)]
    return list(breaking_reasons(*schemas))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("int a", "int a, int b=0, *, int c=0"),
        ("int a", "int a=1"),
        ("int a, int[2] b=1", "SymInt a, SymInt[2] b=[1,1]"),
        ("int a, float b=1e-5", "int[1]? a, Scalar b=1e-05"),
        ("Tensor[] a, int[] b", "Tensor?[] a, int[2] b"),
        ("*, int a, int b", "*, int b, int c=0, int a"),
        ("*, int a", "int a"),
        ("(Tensor(a) x) -> Tensor(a)", "(Tensor(b) x) -> Tensor(b)"),
        ("() -> (int, Tensor?)", "() -> (SymInt a, Tensor b)"),
        ("() -> Tensor a", "() -> Tensor"),
    ],
)
def test_compatible(old, new):
    assert reasons(old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("int a, int b=0", "int a", "argument 'b' was removed"),
        ("int a", "int b", "argument 'a' was renamed to 'b'"),
        ("int a", "int a, *, int b", "new argument 'b' has no default"),
        ("int a=0", "int b=0, int a=0", "argument 'a' moved from position 0 to 1"),
        ("int a", "*, int a", "argument 'a' became keyword-only"),
        ("int a=0", "int a", "argument 'a' lost its default"),
        ("int a=0", "int a=1", "argument 'a' changed its default from 0 to 1"),
        ("int? a", "int a", "argument 'a' changed type from int? to int"),
        ("float a", "int a", "argument 'a' changed type from float to int"),
        ("int a", "int[] a", "argument 'a' changed type from int to int[]"),
        ("int[1] a", "int[] a", "argument 'a' changed type from int[1] to int[]"),
        ("Tensor?[] a", "Tensor[] a", "argument 'a' changed type from Tensor?[] to Tensor[]"),
        ("Tensor a", "Tensor(a!) a", "argument 'a' is now written to"),
        ("() -> int", "() -> (int, int)", "the number of returns changed from 1 to 2"),
        ("() -> Tensor", "() -> Tensor?", "return 0 changed type from Tensor to Tensor?"),
        ("() -> int[2]", "() -> int", "return 0 changed type from int[2] to int"),
        ("() -> (int a, int b)", "() -> (int a, int c)", "return 'b' was renamed to 'c'"),
        ("(Tensor x) -> Tensor", "(Tensor(a) x) -> Tensor(a)", "return 0 was a new value and is now a view"),
    ],
)
def test_breaking(old, new, reason):
    assert reasons(old, new) == [reason]


def test_report(read):
    old = read("""
        - func: gone(Dimname[1] dim) -> ()
        - func: wider(int n) -> ()
          variants: function, method
        - func: stricter(int n=0) -> ()
          dispatch: {CPU: a, MPS: a}
          tags: core
    """)
    new = read("""
        - func: stricter(int n) -> ()
          dispatch: {CPU: renamed, MTIA: a}
          tags: [core, tomorrow]
        - func: wider(SymInt n) -> ()
        - func: fresh() -> Tensor
          autogen: fresh.out, unheard_of
    """)
    diff = diff_declarations(old, new)
    assert diff and diff.breaking
    assert diff.report().splitlines() == [
        "Operators added (3)",
        "  + fresh() -> Tensor",
        "  + fresh.out(*, Tensor(a!) out) -> Tensor(a!)  [autogen]",
        "  + unheard_of  [autogen]",
        "",
        "Operators removed (1)",
        "  - gone(Dimname[1] dim) -> ()",
        "",
        "Signatures changed (2)",
        "  stricter  [BREAKING]",
        "    - stricter(int n=0) -> ()",
        "    + stricter(int n) -> ()",
        "    ! argument 'n' lost its default",
        "  wider  [compatible]",
        "    - wider(int n) -> ()",
        "    + wider(SymInt n) -> ()",
        "",
        "Backends changed (1)",
        "  stricter: +MTIA -MPS",
        "",
        "Tags changed (1)",
        "  stricter: +tomorrow",
        "",
        "Variants changed (1)",
        "  wider: -method  [BREAKING]",
    ]


def test_order_makes_no_difference(aten):
    diff = diff_declarations(aten, aten[::-1])
    assert (bool(diff), diff.breaking, diff.report()) == (False, False, "No differences.")


def test_additions_break_nobody(aten):
    without = [declaration for declaration in aten if declaration.schema.full_name != "absolute"]
    diff = diff_declarations(without, aten)
    assert ([operator.name for operator in diff.added], diff.breaking) == (["absolute"], False)
    assert diff_declarations(aten, without).breaking


def test_backends_follow_delegates_and_defaults(read):
    old = read("""
        - func: f(Tensor x) -> Tensor
          dispatch: {CPU: f}
          autogen: f.out
        - func: g() -> ()
    """)
    new = read("""
        - func: f(Tensor x) -> Tensor
          structured_delegate: f.out
        - func: f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
          structured: True
          dispatch: {CPU: f, CUDA: f, SparseCPU: f}
        - func: aten::g() -> ()
          dispatch: {CompositeImplicitAutograd: g}
    """)
    diff = diff_declarations(old, new)
    assert (diff.added, diff.signatures, diff.backends) == ((), (), (SetChange("f", ("CUDA",), ()),))


def test_unnamed_overloads_of_early_releases(read):
    old = read("- func: f(int a) -> ()\n- func: f(Tensor a) -> ()\n")
    new = read("- func: f(Tensor a) -> ()\n")
    diff = diff_declarations(old, new)
    assert ([str(operator) for operator in diff.removed], diff.signatures) == (["f(int a) -> ()"], ())
