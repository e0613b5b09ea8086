import pickle
import random

import pytest
import yaml

from jittensor.schema.declarations import BASE_TYPES, TAGS
from jittensor.schema.document import MAX_FILE_BYTES
from jittensor.schema.signature import SchemaError

FUNC = "- func: f(Tensor self) -> Tensor\n"
CLEAN = """\
# Not attached.

# Adds.
#
#   x + y
- func: add(Tensor self, str mode="é") -> Tensor
  variants: function, method
  structured: True
  dispatch:
    CPU, CUDA: pointwise.add
    Meta: meta.add
  tags: [core, pointwise]
  autogen: add_, add.out
  # A remark on add.
- func: sub(Tensor self) -> Tensor
"""


def test_pytorchs_file_prints_back_unchanged(aten, aten_file):
    text = aten_file.read_text(encoding="utf-8")
    entries, lines = yaml.load(text, yaml.CSafeLoader), text.splitlines()
    assert len(aten) == 2584
    for declaration, entry in zip(aten, entries, strict=True):
        assert str(declaration.schema) == entry.pop("func")
        assert declaration.schema.full_name in lines[declaration.line - 1]
        assert not declaration.unknown_fields
        for name, value in entry.items():
            ours = getattr(declaration, name)
            if isinstance(value, dict):
                assert ours == {key.strip(): kernel for keys, kernel in value.items() for key in keys.split(",")}
            elif isinstance(ours, tuple):
                assert list(ours) == (value if isinstance(value, list) else value.split(", "))
            else:
                assert ours == value


def test_strict_vocabulary_is_pytorchs(aten_file):
    from torchgen.model import BaseTy

    assert {entry["tag"] for entry in yaml.safe_load(aten_file.with_name("tags.yaml").read_bytes())} <= TAGS
    assert set(BaseTy.__members__) <= BASE_TYPES


def test_fields(read, tmp_path):
    add, sub = read(CLEAN, strict=True)
    assert (add.variants, add.tags, add.autogen) == (("function", "method"), ("core", "pointwise"), ("add_", "add.out"))
    assert add.dispatch == {"CPU": "pointwise.add", "CUDA": "pointwise.add", "Meta": "meta.add"}
    assert (add.comment, add.structured, add.location) == ("Adds.\n\n  x + y", True, f"{tmp_path / 'ops.yaml'}:6")
    assert (sub.comment, sub.variants, sub.dispatch, sub.structured, sub.line) == ("", ("function",), {}, False, 15)
    assert {add} == {pickle.loads(pickle.dumps(add))}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# Not", "\ufeff# Not"),
        ("\n", "\r\n"),
        ("\n", "  \n"),
        ("# Not attached.", "---"),
        ("True", "'true'  # quoted"),
        ("function, method", "[function, 'method']"),
        ("[core, pointwise]", "\n    - core\n    - pointwise"),
        ("CPU, CUDA", '"CPU,CUDA"'),
        ("- func: add", "-\n  func: add"),
        ("func: add(Tensor self, ", "func: >\n    add(Tensor self,\n    "),
        ("sub(Tensor self) -> Tensor\n", '"sub(Tensor self) -> Tensor"'),
    ],
)
def test_other_spellings_read_the_same(read, old, new):
    assert read(CLEAN.replace(old, new).encode(), strict=True) == read(CLEAN)


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n", "[]"])
def test_empty(read, text):
    assert read(text, strict=True) == []


def test_anchors_and_merges(read):
    text = """
        - func: f() -> ()
          dispatch: &base {CPU: a, CUDA: b}
        - func: g() -> ()
          dispatch: &more {<<: *base, CPU: c}
        - func: h() -> ()
          dispatch: *more
    """
    assert [(d.dispatch["CPU"], d.dispatch["CUDA"]) for d in read(text, strict=True)] == [
        ("a", "b"),
        ("c", "b"),
        ("c", "b"),
    ]


def test_other_releases_are_kept_as_data(read):
    old, repeated, new = read("""
        - func: sum(Tensor self, Dimname[1] dim, std::array<bool,2> mask) -> Tensor
          use_c10_dispatcher: full
          matches_jit_signature: True
          variants: method
          variants: function, property
        - func: sum(Tensor self) -> Tensor
        - func: next(SymFloat x) -> Tensor
          tags: [core, tomorrow]
          dispatch:
            MTIA, SparseCsrMPS: kernel
          cost: {flops: [1, 2.5]}
    """)
    assert old.unknown_fields == {"use_c10_dispatcher": "full", "matches_jit_signature": True}
    assert (old.schema.arguments[1].type.base, old.schema.arguments[1].type.size) == ("Dimname", 1)
    assert (old.variants, repeated.schema.name) == (("function", "property"), "sum")
    assert (new.tags, new.dispatch) == (("core", "tomorrow"), {"MTIA": "kernel", "SparseCsrMPS": "kernel"})
    assert new.unknown_fields == {"cost": {"flops": [1, 2.5]}}


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("  dispach: {CPU: f}", "2: f: unknown field 'dispach'"),
        ("  variants: methods", "2: f: unknown variant 'methods'"),
        ("  tags: [core, cor]", "2: f: unknown tag 'cor'"),
        ("- func: g(Dimname[1] x) -> ()", "2: g: unknown type 'Dimname'"),
        ("- func: g() -> Tensr", "2: g: unknown type 'Tensr'"),
        ("  tags: core\n  tags: core", "3: duplicate key 'tags'"),
        ("  dispatch:\n    CPU: a\n    CPU: b", "4: duplicate key 'CPU'"),
        ("  dispatch:\n    CPU: a\n    CUDA, CPU: b", "4: .*duplicate key 'CPU'"),
        (FUNC, "2: duplicate operator f, first declared on line 1"),
        ("  autogen: f_\n- func: f_(Tensor(a!) self) -> Tensor(a!)", "3: duplicate operator f_"),
        ("  autogen: g.out", "2: cannot derive 'g.out'"),
    ],
)
def test_errors_of_strict_reading_alone(read, rest, message):
    assert read(FUNC + rest)
    with pytest.raises(SchemaError, match=rf"^\S*ops\.yaml:{message}"):
        read(FUNC + rest, strict=True)


def expanding(first, copies, levels):
    lines = [f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * copies)}]\n" for n in range(levels)]
    return f"{FUNC}  a0: &a0 {first}\n{''.join(lines)}"


MALFORMED = {
    "mapping": ("func: f() -> ()", "1: expected a list"),
    "scalar entry": (FUNC + "- f", "2: an entry must be a mapping"),
    "no func": (FUNC + "- tags: core", "2: the entry has no 'func'"),
    "empty func": (FUNC + "- func:", "2: 'func' must be a non-empty string"),
    "lost dash": (FUNC + "  func: g() -> ()", "2: duplicate key 'func'"),
    "signature": (FUNC + "- func: g(Tensor) -> ()", "2: malformed argument 'Tensor'"),
    "flag": (FUNC + "  structured: maybe", "2: f: 'structured' must be True or False"),
    "table": (FUNC + "  dispatch: [CPU]", "2: f: 'dispatch' must be a mapping"),
    "no kernel": (FUNC + "  dispatch:\n    CPU:", "3: f: 'dispatch' of CPU must be"),
    "no comma": (FUNC + "  variants: function method", "2: .*separated by commas"),
    "list key": (FUNC + "  [a]: b", "2: a key of an entry"),
    "merge": (FUNC + "  <<: 1", "2: invalid YAML"),
    "tab": (FUNC + "\ttags: core", "2: invalid YAML"),
    "two documents": (FUNC + "---\n" + FUNC, "2: invalid YAML"),
    "control": (FUNC + "# ééé\n\0", "3: control characters"),
    "latin-1": (FUNC.encode() + b"# \xe9\n", "2: the file is not UTF-8"),
    "date": (FUNC + "  since: 2024-13-45", "2: "),
    "python tag": (FUNC + "  x: !!python/name:len ''", "2: "),
    "undefined alias": (FUNC + "  x: *a", "2: alias .a is undefined"),
    "cycle": (FUNC + "  x: &a [*a]", "2: alias .a is undefined or refers to itself"),
    "deep flow": ("[" * 17 + "]" * 17, "1: values nest more than 16 deep"),
    # Some builds of libyaml look ahead to a nesting limit of their own before they give any event.
    "very deep flow": ("[" * 1_000_000, "1: .*(nest more than 16 deep|maximum nesting depth)"),
    "deep block": ("- " * 1_000_000, "1: values nest more than 16 deep"),
    "deep aliases": (expanding("x", 1, 100), "17: values nest more than 16 deep"),
    "many values": (expanding("x", 10, 10), "8: .*aliases expanded"),
    "much text": (expanding("x" * 9000, 10, 4), "5: .*aliases expanded"),
    "long value": (FUNC + "  x: " + "1" * 20_000, "2: a value is longer"),
    "large file": (b"#" * (MAX_FILE_BYTES + 1), "1: the file is larger than 8 MiB"),
}


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("case", MALFORMED)
def test_malformed(read, case, strict):
    content, message = MALFORMED[case]
    with pytest.raises(SchemaError, match=rf"^\S*ops\.yaml:{message}"):
        read(content, strict=strict)


def test_damaged_files_give_schema_errors_alone(read):
    rng = random.Random(0)
    pieces = [*"-:[]{}&*!|>'\"#,?\n\t\r\x85 ", "!!int ", "!!set ", "!!binary ", "<<: ", "&a ", "*a ", "~", ""]
    refused = 0
    for _ in range(1000):
        text = CLEAN + "  other: {a: [1, 2]}\n"
        for _ in range(2):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.randrange(4) :]
        try:
            read(text.encode())
        except SchemaError as error:
            assert "ops.yaml:" in str(error)
            refused += 1
    assert 0 < refused < 1000
