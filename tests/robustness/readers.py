"""For each reader: sound files, ways to damage them, files past its limits, and what counts as a clear error."""

import contextlib
import io
import json
import pickle
import re
import zipfile
from pathlib import Path

import jittensor
from jittensor import serialization
from jittensor.cli import manifest, warm
from jittensor.cli.errors import CommandError
from jittensor.schema.declarations import read_declarations
from jittensor.schema.signature import FunctionSchema, SchemaError
from tests.robustness import damage
from tests.serialization import samples
from tests.serialization.handmade import archive, numbers, storage

TESTS = Path(__file__).parents[1]
SIGNATURES = [
    b"add.out(Tensor self, Tensor other, *, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)",
    b"ns::split(Tensor(a -> *) self, SymInt[2] size=[1, -2], float? eps=1e-05) -> Tensor(a)[]",
    b'f(Tensor?[] x, str mode="a\\"b\\101", int[2][3] n=0, ScalarType t=long, bool[3] m={true,false}) -> (int a, bool)',
]
DECLARATIONS = b"""\
# Adds.
- func: add(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  variants: function, method
  structured: True
  dispatch: &base
    CPU, CUDA: pointwise.add
  tags: [core, 'pointwise']
  autogen: add_, add.out
- func: >
    sub_(Tensor(a!) self,
    int[2] n=1) -> Tensor(a!)
  dispatch: {<<: *base, Meta: "meta.sub"}
  autogen: sub, sub.out
"""


class Signatures:
    words = (*[bytes([each]) for each in b"()[]{}<>,*?!|=.:\"'\\ \n"], b"->", b"[]", b"(a!)", "é٣²".encode())

    def __init__(self, folder):
        self.sound = SIGNATURES

    def damaged(self, chance):
        return damage.in_text(chance.choice(self.sound), chance, self.words)

    def read(self, path):
        schema = FunctionSchema.parse(path.read_bytes().decode(errors="replace"))
        again = FunctionSchema.parse(str(schema))
        assert again == schema
        for argument in schema.arguments:
            repr(argument.default_value)

    def is_clear(self, error, path):
        return isinstance(error, SchemaError) and "signature" in str(error)

    def outsized(self):
        return {
            "long": (b"f(" + b"int a, " * 100_000 + b") -> ()", "longer than 10,000"),
            "deep default": (b"f(int[] a=" + b"[" * 4000 + b"]" * 4000 + b") -> ()", "too deeply nested"),
            "deep braces": (b"f(int[] a=" + b"[{" * 2000 + b"}]" * 2000 + b") -> ()", "too deeply nested"),
            "deep type": (b"f(int" + b"[]" * 4000 + b" a) -> ()", "more than two deep"),
            "long list": (b"f(int[99999999999] a=1) -> ()", "malformed argument"),
            "huge number": (b"f(int a=" + b"9" * 9000 + b") -> ()", "malformed default"),
            "open string": (b'f(str a="' + b'\\"' * 4000 + b") -> ()", "unbalanced"),
        }


class Declarations:
    words = (
        *[bytes([each]) for each in b"-:[]{}&*!|>'\"#,?%=\n\t\r "], b"\xef\xbb\xbf", b"\xc2\x85", b"\xe2\x80\xa8",
        b"\n  ", b"\n- ", b"---", b"<<: ", b"&a ", b"*a ", b"*base", b"~", b"0x_", b"1:2:3",
        b"2024-02-30", b'"\\ud800"',
        *[b"!!%s " % each for each in b"int float bool null set omap pairs binary timestamp str seq map merge".split()],
    )  # fmt: skip

    def __init__(self, folder):
        self.sound = [DECLARATIONS, DECLARATIONS + b"  other: {a: [1, 2.5, ~], b: 2024-01-01, c: !!set {x}}\n"]

    def damaged(self, chance):
        return damage.in_text(chance.choice(self.sound), chance, self.words)

    def read(self, path):
        found = read_declarations(path)
        if not any(each.unknown_fields for each in found):
            assert read_declarations(path, strict=True) == found

    def is_clear(self, error, path):
        return isinstance(error, SchemaError) and str(error).startswith(f"{path}:")

    def outsized(self):
        """tests/schema has the limits of size and depth themselves."""
        entry = b"- func: f() -> ()\n"
        merges = b"".join([b"  a%d: &a%d {<<: [*a%d, *a%d]}\n" % (n + 1, n + 1, n, n) for n in range(60)])
        return {
            "doubling merges": (entry + b"  a0: &a0 {x: 1}\n" + merges, "nest more than 16"),
            "huge number": (entry + b"  x: " + b"9" * 9000, "malformed value"),
            "huge real in base 60": (entry + b"  x: " + b"1:" * 4000 + b"1.5", "malformed value"),
            "one comment over many entries": (
                b"#\n" * 100_000 + b"[" + b"{func: f() -> ()}," * 3000 + b"]", "duplicate operator",
            ),
        }  # fmt: skip


class Manifests:
    """It plans every call and graph, as `jittensor warm` does before it compiles."""

    def __init__(self, folder):
        self.sound = [path.read_bytes() for path in sorted(TESTS.glob("cli/manifest-v*.json"))]
        self.documents = [json.loads(each) for each in self.sound]
        # One record to a file, so that the time goes to the one that is damaged.
        self.parts = [
            document | {"calls": [], "graphs": [], kind: [record]}
            for document in self.documents
            for kind in ("calls", "graphs")
            for record in document.get(kind, [])
        ]

    def damaged(self, chance):
        part = chance.choice(self.parts)
        if chance.random() < 0.2:
            return damage.in_bytes(json.dumps(part).encode(), chance)
        return json.dumps(damage.in_tree(part, chance)).encode()

    def read(self, path):
        calls, graphs = manifest.read(str(path))
        planning = warm._Planning((), adds_cuda=False)
        with contextlib.redirect_stderr(notes := io.StringIO()):
            done = [*map(planning.add_call, calls), *[planning.add_graph(*each) for each in enumerate(graphs, 1)]]
        if done == [False]:
            raise CommandError(f"{path}: {notes.getvalue().strip() or next(iter(planning.skipped))}")

    def is_clear(self, error, path):
        """The reason for skipping a record must be a sentence, and not what Python says of a slip."""
        slip = (
            r"^\S+ \S+ '?\w*'?$|(Memory|Key|Attribute|Assertion|Recursion)Error|NoneType|(list|tuple) index|to unpack"
        )
        return (
            isinstance(error, CommandError) and str(error).startswith(f"{path}: ") and not re.search(slip, str(error))
        )

    def outsized(self):
        def call(op, **arguments):
            record = {"op": op, "default_dtype": "float32", "args": arguments}
            return json.dumps({"format": manifest.FORMAT, "version": 1, "calls": [record]}).encode()

        many = [2**62] * 100_000
        return {
            "large": (b" " * (manifest.MAX_BYTES + 1), "at most 16 MiB"),
            "deep": (b"[" * 1_000_000, "nested too deeply"),
            "huge number": (b"9" * 1_000_000, "invalid JSON"),
            "huge size": (call("neg", self={"dtype": "float32", "shape": [10**400]}), "not a valid Tensor"),
            "many dimensions": (call("neg", self={"dtype": "float32", "shape": many}), "not a valid Tensor"),
            "many sizes": (call("empty.memory_format", size=many), "at most 128 dimensions"),
        }


def check_tensors(value):
    """Each lies within its storage."""
    pending, seen = [value], set()
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, dict | list | tuple):
            pending += value.values() if isinstance(value, dict) else value
        elif isinstance(value, jittensor.Tensor) and not value._spec.prefix and value.numel():
            last = sum((size - 1) * step for size, step in zip(value.shape, value.stride(), strict=True))
            assert min(value.storage_offset(), *value.stride(), 0) == 0
            assert (value.storage_offset() + last + 1) * value.element_size() <= value.untyped_storage().nbytes()


class Checkpoints:
    def read(self, path):
        check_tensors(jittensor.load(path, mmap=bool(path.stat().st_size % 2)))
        assert serialization.get_unsafe_globals_in_checkpoint(path) == []

    def is_clear(self, error, path):
        is_of_its_kind = isinstance(error, RuntimeError | pickle.UnpicklingError | EOFError)
        return is_of_its_kind and str(error).startswith("load")

    def files(self, **options):
        makers = (samples.dense, samples.plain, samples.sparse, samples.quantized, samples.nested)
        return [samples.saved(jittensor, make(jittensor), **options) for make in makers]


class Archives(Checkpoints):
    def __init__(self, folder):
        self.sound, self.contents = self.files(), []
        for data in self.sound:
            (path := folder / "sound").write_bytes(data)
            with zipfile.ZipFile(path) as opened:
                records = {name.removeprefix("archive/"): opened.read(name) for name in opened.namelist()}
            self.contents.append((damage.instructions(records.pop("data.pkl")), records))
        self.sound.append(archive(b"]" + storage() + b"a.", compression=zipfile.ZIP_DEFLATED))

    def damaged(self, chance):
        """Most have true checksums, or nothing else would be tried."""
        if (choice := chance.random()) < 0.25:
            return damage.in_bytes(chance.choice(self.sound), chance)
        parts, records = chance.choice(self.contents)
        if choice < 0.85:
            return archive(damage.in_pickle(parts, chance), **records)
        name = chance.choice(list(records))
        return archive(b"".join(code for _, code in parts), **records | {name: damage.in_bytes(records[name], chance)})

    def outsized(self):
        huge = pickle.dumps(1 << 8_000_000, 2)[2:-1] + b"q\0"
        rebuild = b"ctorch._utils\n_rebuild_tensor_v2\n"
        flags = b"}(" + b"".join([b"I%d\n\x89" % n for n in range(20_000)]) + b"u"
        given = b"(" + storage() + b"K\0" + numbers(4) + numbers(1) + b"\x89N" + flags + b"t"
        pickles = {
            "deep lists": (b"]" * 50_000 + b"a" * 49_999, "read"),
            "huge sizes": (huge + rebuild + b"(" + storage() + b"K\0(" + b"h\0" * 64 + b"t2\x89NtR", "64 bits"),
            "huge key": (huge + b"}(" + b"h\0N" * 100_000 + b"u", "1000 parts"),
            "much metadata": (rebuild + b"q\0" + given + b"q\1" + b"h\0h\1R" * 20_000, "metadata"),
        }
        return {name: (archive(pickled + b"."), expected) for name, (pickled, expected) in pickles.items()}


class Streams(Checkpoints):
    """The older format."""

    def __init__(self, folder):
        self.sound, self.contents = self.files(_use_new_zipfile_serialization=False), []
        for data in self.sound:
            starts = [0]
            for _ in range(4):  # three pickles of the header, and then the object's
                starts.append(starts[-1] + damage.pickle_length(data[starts[-1] :]))
            start, stop = starts[-2:]
            self.contents.append((data[:start], damage.instructions(data[start:stop]), data[stop:]))

    def damaged(self, chance):
        if chance.random() < 0.5:
            return damage.in_bytes(chance.choice(self.sound), chance)
        header, parts, rest = chance.choice(self.contents)
        return header + damage.in_pickle(parts, chance) + rest

    def outsized(self):
        header, length = self.contents[0][0], (1 << 40).to_bytes(8, "little")
        return {
            "huge text": (header + b"\x8d" + length, "refers to"),
            "huge frame": (b"\x80\x04\x95" + length, "not a checkpoint"),
            "huge storage": (header + b"(Vstorage\nctorch\nByteStorage\nV0\ntQ.]V0\na." + length, "refers to"),
        }


class Safetensors(Checkpoints):
    def __init__(self, folder):
        tensors = {name: samples.of_dtype(jittensor, name) for name in ("float32", "bfloat16", "bool", "int64")}
        tensors |= {"none": jittensor.empty(0, 3), "one": jittensor.tensor(1.0)}
        serialization.save_safetensors(tensors, folder / "sound", {"format": "pt"})
        self.sound = [data := (folder / "sound").read_bytes()]
        end = 8 + int.from_bytes(data[:8], "little")
        self.header, self.data = json.loads(data[8:end]), data[end:]

    @staticmethod
    def file(header, data=b""):
        return len(header).to_bytes(8, "little") + header + data

    def damaged(self, chance):
        if chance.random() < 0.3:
            return damage.in_bytes(self.sound[0], chance)
        return self.file(json.dumps(damage.in_tree(self.header, chance)).encode(), self.data)

    def read(self, path):
        check_tensors(serialization.load_safetensors(path))

    def outsized(self):
        def empty(shape):
            return self.file(json.dumps({"x": {"dtype": "U8", "shape": shape, "data_offsets": [0, 0]}}).encode())

        return {
            "long header": ((100_000_001).to_bytes(8, "little") + b"{}", "too large"),
            "deep": (self.file(b'{"x":' + b"[" * 1_000_000), "recursion limit"),
            "huge size": (empty([0, 2**63]), "overflows"),
            "many dimensions": (empty([0] + [2**62] * 100_000), "at most 128 dimensions"),
        }


READERS = {
    "signatures": Signatures, "declarations": Declarations, "manifests": Manifests, "archives": Archives,
    "streams": Streams, "safetensors": Safetensors,
}  # fmt: skip
