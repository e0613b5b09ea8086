"""The planner and the wrapper of cuBLAS, on a stand-in that does what the library's documentation says.

The stand-in is called through C function pointers, works on the emulator's memory, and states its numbers afresh.
"""

import collections
import ctypes
import functools
import gc
import itertools
import re
import struct
import threading
from pathlib import Path

import numpy as np
import pytest

import jittensor as jt
from jittensor.dispatch import operator
from jittensor.dispatch.planning import make_plan
from jittensor.kernels.conv import cuda as convolution
from jittensor.kernels.matmul import cuda_library
from jittensor.runtime.cuda import cublas, session
from jittensor.runtime.cuda.interface import AcceleratorError
from tests.kernels.conv.test_cuda import check_drawn_convolution, check_halves_are_rounded_once, forget_plans
from tests.kernels.matmul.test_cuda import check_drawn_product, check_zero_factors
from tests.operators import test_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
F32, F64, F16, C32, C64, BF16 = 0, 1, 2, 4, 5, 14
STORED = {F32: "f4", F64: "f8", F16: "f2", C32: "c8", C64: "c16", BF16: "u2"}
# The operands' type, the result's and the compute type, with the type of alpha and beta.
SUPPORTED = {
    (F16, F16, 68): F32, (F16, F32, 68): F32, (BF16, BF16, 68): F32, (BF16, F32, 68): F32, (F32, F32, 68): F32,
    (C32, C32, 68): C32, (F64, F64, 70): F64, (C64, C64, 70): C64,
}  # fmt: skip
C_TYPES = {"p": ctypes.c_void_p, "i": ctypes.c_int, "l": ctypes.c_int64, "u": ctypes.c_uint64}


def entry(codes):
    return lambda method: setattr(method, "codes", codes) or method


def matrices(address, kind, rows, columns, leading, step=0, count=1):
    """Column-major, as a view of the emulator's memory."""
    size = np.dtype(STORED[kind]).itemsize
    assert min(rows, columns, count) > 0 and leading >= rows and step >= 0 and address % size == 0
    assert session.driver().device_at(address) == session.driver()._device
    length = ((count - 1) * step + (columns - 1) * leading + rows) * size
    block = (ctypes.c_char * length).from_address(session.driver().host_address(address, length))
    return np.ndarray((count, rows, columns), STORED[kind], block, 0, (step * size, size, leading * size))


def loaded(view, kind):
    values = (view.astype("u4") << 16).view("f4") if kind == BF16 else view
    return values.astype(complex if kind in (C32, C64) else float)


def multiply(stream, room, transposes, sizes, alpha, a, b, beta, c, count, compute, bias=None):
    """Each operand is an address, a type, a leading dimension and a step. The factors are read at once."""
    assert a[1] == b[1] and set(transposes) <= {0, 1}
    scale = np.dtype(STORED[SUPPORTED[a[1], c[1], compute]])
    alpha, beta = [np.frombuffer(ctypes.string_at(each, scale.itemsize), scale)[0] for each in (alpha, beta)]
    work = functools.partial(multiply_now, room, transposes, sizes, alpha, a, b, beta, c, count, bias)
    session.driver().enqueue(stream or 0, work)


def multiply_now(room, transposes, sizes, alpha, a, b, beta, c, count, bias):
    m, n, k = sizes
    ctypes.memset(session.driver().host_address(*room), 0xFF, 16 << 10)
    bias = 0 if bias is None else loaded(matrices(bias, c[1], m, 1, m), c[1])
    left, right = [
        matrices(*x[:2], *shape[::-1], *x[2:], count).swapaxes(1, 2) if op else matrices(*x[:2], *shape, *x[2:], count)
        for x, shape, op in zip((a, b), ((m, k), (k, n)), transposes, strict=True)
    ]
    out = matrices(*c[:2], m, n, *c[2:], count)
    places = np.arange(count)[:, None, None] * c[3] + np.arange(m)[:, None] + np.arange(n) * c[2]
    assert np.unique(places).size == out.size and not np.shares_memory(out, left) and not np.shares_memory(out, right)
    total = np.zeros(out.shape) + (alpha * (loaded(left, a[1]) @ loaded(right, b[1])) if alpha else 0)
    total = total + (beta * loaded(out, c[1]) if beta else 0) + bias
    if c[1] == BF16:
        bits = total.astype("f4").view("u4")
        total = bits + 0x7FFF + (bits >> 16 & 1) >> 16
    out[...] = total


class StandIn:
    def __init__(self):
        self.objects, self.numbers, self.mistakes = {}, itertools.count(1 << 40), []
        self.calls, self.statuses, self.uses = collections.Counter(), {}, []

    def __getitem__(self, name):
        if name == "cublasGetStatusName":
            return lambda status: b"STATUS_%d" % status
        method = getattr(self, name)

        def call(*arguments):
            self.calls[name] += 1
            try:
                return self.statuses.pop(name, 0) or method(*arguments) or 0
            except Exception as mistake:  # it cannot pass through C
                self.mistakes.append(mistake)
                return 7

        call.pointer = ctypes.CFUNCTYPE(ctypes.c_int, *map(C_TYPES.get, method.codes))(call)
        # With no prototype, as from a library.
        function = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.cast(call.pointer, ctypes.c_void_p).value)
        function.owner = call
        return function

    def new(self, address, **fields):
        ctypes.c_void_p.from_address(address).value = number = next(self.numbers)
        self.objects[number] = fields

    def use(self, handle, stream, workspace, size):
        driver = session.driver()
        assert self.objects[handle]["device"] == driver._device == driver.device_at(workspace)
        assert workspace % 256 == 0 and size >= 16 << 10
        self.uses.append((handle, stream or 0, workspace))

    @entry("p")
    def cublasCreate_v2(self, address):
        self.new(address, device=session.driver()._device, stream=0, mode=0)

    @entry("pi")
    def cublasSetMathMode(self, handle, mode):
        self.objects[handle]["mode"] = mode

    @entry("pp")
    def cublasSetStream_v2(self, handle, stream):
        self.objects[handle].update(stream=stream, workspace=None)

    @entry("ppu")
    def cublasSetWorkspace_v2(self, handle, *workspace):
        self.objects[handle]["workspace"] = workspace

    def batched(self, handle, *given):
        state, (*_, count, compute, algorithm) = self.objects[handle], given
        assert state["mode"] == 16 and algorithm == -1
        self.use(handle, state["stream"], *state["workspace"])
        operands = (given[:2], given[2:5], given[5], given[6:10], given[10:14], given[14], given[15:19])
        multiply(state["stream"], state["workspace"], *operands, count, compute)

    def single(self, *given):
        self.batched(*given[:10], 0, *given[10:13], 0, *given[13:17], 0, 1, *given[17:])

    cublasGemmEx = entry("piiiiippiipiippiiii")(lambda self, *given: self.single(*given))
    cublasGemmEx_64 = entry("piilllppilpilppilii")(lambda self, *given: self.single(*given))
    cublasGemmStridedBatchedEx = entry("piiiiippiilpiilppiiliii")(lambda self, *given: self.batched(*given))
    cublasGemmStridedBatchedEx_64 = entry("piilllppillpillppilllii")(lambda self, *given: self.batched(*given))

    @entry("pii")
    def cublasLtMatmulDescCreate(self, address, compute, scale):
        self.new(address, compute=compute, scale=scale, formats={3: "i", 4: "i", 7: "I", 8: "Q"}, values={})

    @entry("piuul")
    def cublasLtMatrixLayoutCreate(self, address, kind, rows, columns, leading):
        self.new(address, kind=kind, shape=(rows, columns), leading=leading)

    @entry("p")
    def cublasLtMatmulPreferenceCreate(self, address):
        self.new(address, formats={1: "Q", 3: "I", 5: "I", 6: "I", 7: "I", 8: "I"}, values={})

    @entry("pipu")
    def cublasLtMatmulDescSetAttribute(self, descriptor, attribute, address, size):
        found = self.objects[descriptor]
        (found["values"][attribute],) = struct.unpack(found["formats"][attribute], ctypes.string_at(address, size))

    @entry("p")
    def cublasLtMatmulDescDestroy(self, descriptor):
        del self.objects[descriptor]

    cublasLtMatmulPreferenceSetAttribute = cublasLtMatmulDescSetAttribute
    cublasLtMatrixLayoutDestroy = cublasLtMatmulPreferenceDestroy = cublasLtMatmulDescDestroy

    @entry("pppppppipp")
    def cublasLtMatmulAlgoGetHeuristic(self, handle, operation, a, b, c, d, preference, wanted, results, found):
        """Its algorithm needs all the workspace and alignment that it is promised."""
        promised, bias = self.objects[preference]["values"], self.objects[operation]["values"][8]
        assert wanted == 1 and promised[3] == 2 and {handle, a, b, c, d} <= self.objects.keys()
        algorithm = [*[promised.get(each, 256) for each in (5, 6, 7, 8)], min(256, bias & -bias), promised[1], 0, 0]
        ctypes.memmove(results, struct.pack("8QQif16x", *algorithm, promised[1], 0, 1), 96)
        ctypes.c_int.from_address(found).value = 1

    @entry("ppppppppppppppup")
    def cublasLtMatmul(self, handle, operation, alpha, a, of_a, b, of_b, beta, c, of_c, d, of_d, algorithm, *room):
        (workspace, size, stream), described = room, self.objects[operation]
        values, layouts = described["values"], [self.objects[each] for each in (of_a, of_b, of_c)]
        *alignments, needed = struct.unpack("6Q", ctypes.string_at(algorithm, 48))
        assert not any(x % unit for x, unit in zip((a, b, c, d, values[8]), alignments, strict=True))
        assert (c, of_c) == (d, of_d) and size >= needed and values[7] == 4
        self.use(handle, stream, workspace, size)
        transposes = values[3], values[4], 0
        (m, k), right, result = [x["shape"][:: -1 if op else 1] for x, op in zip(layouts, transposes, strict=True)]
        n, kind = right[1], layouts[2]["kind"]
        assert (right, result) == ((k, n), (m, n)) and described["scale"] == SUPPORTED[kind, kind, described["compute"]]
        a, b, c = [(x, each["kind"], each["leading"], 0) for x, each in zip((a, b, c), layouts, strict=True)]
        multiply(stream, room[:2], transposes[:2], (m, n, k), alpha, a, b, beta, c, 1, described["compute"], values[8])


@pytest.fixture
def library(monkeypatch):
    if not session.is_emulated():
        pytest.skip("the other tests use the real library here")
    stand_in = StandIn()
    monkeypatch.setattr(cuda_library, "is_emulated", lambda: False)
    monkeypatch.setattr(cublas, "_open", lambda name: stand_in)
    monkeypatch.setattr(cublas, "_function", functools.cache(cublas._function.__wrapped__))
    monkeypatch.setattr(cublas, "_idle_handles", {})
    monkeypatch.setattr(cublas, "_thread", cublas._Thread())
    forget_plans()
    yield stand_in
    forget_plans()
    if stand_in.mistakes:
        raise stand_in.mistakes[0]


def ones(*shape, **options):
    return jt.ones(shape, **{"device": "cuda", **options})


def steps(name, *arguments, architecture=90):
    """What a real device would run."""
    with session.assuming(architecture):
        plan = make_plan(operator(name), arguments)
    return [type(step.function.__self__).__name__ if hasattr(step, "function") else "kernel" for step in plan.steps]


PRODUCTS = [case for case in test_table.CASES if case.function.__module__.endswith("cases.matmul")]


@pytest.mark.parametrize("case", PRODUCTS, ids=lambda case: case.name)
def test_the_table(library, case, request):
    for dtype in case.dtypes_to_test(request.config.getoption("--full")):
        test_table.test_values(case, dtype, "cuda")
    if case.grad and "float64" in case.dtypes:
        test_table.test_gradients(case, "float64", "cuda")


@pytest.mark.parametrize("seed", range(80))
def test_drawn_products(library, seed, monkeypatch):
    if seed % 3 == 0:
        monkeypatch.setattr(cublas, "_LARGEST_INT", 0)
    check_drawn_product(seed)
    assert all(name.endswith("_64") == (seed % 3 == 0) for name in library.calls if "Gemm" in name)


@pytest.mark.parametrize("seed", range(40))
def test_drawn_convolutions(library, seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(convolution, "PIECE_BYTES", 40000)
    check_drawn_convolution(seed)


def test_a_convolution_of_halves_keeps_its_partial_sums_in_float32(library, monkeypatch):
    monkeypatch.setattr(convolution, "PIECE_BYTES", 100_000)
    check_halves_are_rounded_once(groups=1)
    assert library.calls["cublasGemmStridedBatchedEx"]


def test_a_factor_of_zero_drops_its_term(library):
    check_zero_factors(200)
    assert library.calls["cublasGemmEx"] == 2


def test_usual_layouts_take_one_call_and_no_copy(library):
    matrix, batch = ones(40, 40), ones(50, 40, 40)
    for a, b in itertools.product(
        (matrix, matrix.t(), batch, batch.mT, batch[:, :9], matrix.expand(50, 40, 40)), repeat=2
    ):
        if a.shape[-1] == b.shape[-2]:
            assert steps("matmul", a, b) == ["Gemm"]
    assert steps("linear", batch, matrix, matrix[0]) == ["BiasedGemm"]
    assert steps("addmm", matrix[0], matrix, matrix, 1, 1) == ["BiasedGemm"]
    assert steps("addmm", matrix[0], matrix, matrix, 2, 1) == ["kernel", "Gemm"]
    assert not library.calls, "planning must not touch the library"


@pytest.mark.parametrize("memory_format", [jt.contiguous_format, jt.channels_last])
def test_a_convolution_takes_one_call_for_all_images(library, memory_format):
    x, weight = [ones(*shape).contiguous(memory_format=memory_format) for shape in ((90, 8, 7, 7), (16, 8, 3, 3))]
    point, options = ones(16, 8, 1, 1), ((1, 1), (0, 0), (1, 1), False, (0, 0), 1)
    assert steps("convolution", x, point, None, *options) == ["Gemm"]
    assert steps("convolution", x, weight, None, (1, 1), (1, 1), *options[2:]) == ["kernel", "Gemm"]
    grad = ones(90, 16, 7, 7).contiguous(memory_format=memory_format)
    assert steps("convolution_backward", grad, x, point, None, *options, (True, False, False)) == ["Gemm"]
    assert steps("convolution_backward", grad, x, point, None, *options, (False, True, False))[0] == "Gemm"


def test_our_kernels_take_what_the_library_lacks_or_does_worse(library):
    assert steps("mm", *[ones(4, 4, dtype=jt.int32)] * 2) == ["kernel"]
    assert steps("mm", *[ones(4, 4, dtype=jt.bfloat16)] * 2, architecture=75) == ["kernel"]
    assert steps("mm", ones(4, 0), ones(0, 4)) == ["kernel"]
    assert steps("linear", ones(1, 256), ones(9, 256), ones(9)) == ["kernel"]


def test_a_bias_is_fused_where_it_can_be(library):
    x, weight, biases = ones(3, 4), ones(8, 4), jt.arange(16.0, device="cuda")

    def count_calls(start):
        library.calls.clear()
        out = jt.nn.functional.linear(x, weight, biases[start : start + 8])
        assert out.tolist() == [list(range(start + 4, start + 12))] * 3
        return library.calls["cublasLtMatmul"], library.calls["cublasGemmEx"]

    assert [count_calls(start) for start in (0, 4, 1, 8)] == [(1, 0), (1, 0), (0, 1), (1, 0)]
    for refusing, expected in (("cublasLtMatmulAlgoGetHeuristic", (0, 1)), ("cublasLtMatmul", (1, 1))):
        forget_plans()
        library.statuses[refusing] = 15
        assert [count_calls(0), count_calls(0)] == [expected, (0, 1)]
    forget_plans()
    gc.collect()
    assert len(library.objects) == 1, "only the handle outlives the plans"


def test_each_stream_has_its_workspace_and_each_device_its_handle(library):
    side = jt.cuda.Stream()
    for device, stream in (("cuda:0", None), ("cuda:0", side), ("cuda:0", None), ("cuda:1", None)):
        with jt.cuda.stream(stream):
            assert (ones(2, 2, device=device) @ ones(2, 2, device=device)).tolist() == [[2, 2], [2, 2]]
    handles, streams, workspaces = zip(*library.uses, strict=True)
    assert streams == (0, side.cuda_stream, 0, 0)
    assert handles[0] == handles[1] == handles[2] != handles[3]
    assert workspaces[0] == workspaces[2] != workspaces[1]


def test_a_thread_has_its_own_handle_and_leaves_it_to_the_next(library):
    x = ones(2, 2)
    x @ x
    for _ in range(2):
        thread = threading.Thread(target=x.mm, args=(x,))
        thread.start()
        thread.join()
    main, first, second = [handle for handle, _, _ in library.uses]
    assert main != first == second


def test_a_failure_is_raised_and_holds_no_memory(library):
    x = ones(2, 2)
    before = jt.cuda.memory_allocated()
    library.statuses.update(cublasCreate_v2=3, cublasGemmEx=13)
    with pytest.raises(AcceleratorError, match="cublasGemmEx: STATUS_13"):
        x @ x
    gc.collect()
    assert library.calls["cublasCreate_v2"] == 2 and jt.cuda.memory_allocated() <= before


@pytest.fixture
def headers(request):
    """The text of the real library's headers."""
    if not request.config.getoption("--full"):
        pytest.skip("loading the library takes a while")
    pathfinder = pytest.importorskip("cuda.pathfinder")
    try:
        folder = Path(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path).parents[1] / "include"
        text = (folder / "cublas_api.h").read_text() + (folder / "cublasLt.h").read_text()
    except (pathfinder.DynamicLibNotFoundError, FileNotFoundError):
        pytest.skip("nvidia-cublas is not installed")
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)


def c_type(declaration):
    if re.search(r"\*|\[|Handle_t|Desc_t|Layout_t|Preference_t|Stream_t", declaration):
        return ctypes.c_void_p
    if re.search("uint64_t|size_t", declaration):
        return ctypes.c_uint64
    return ctypes.c_int64 if re.search("int64_t|long long", declaration) else ctypes.c_int


def test_the_real_library_has_what_we_bind(headers):
    for name, parameters in cublas.PARAMETERS.items():
        declared = re.search(rf"\b{name}\(([^)]*)\)", headers)[1].split(",")
        assert cublas._function(name).argtypes == parameters == list(map(c_type, declared)), name
    assert cublas._function("cublasGetStatusName")(15) == b"CUBLAS_STATUS_NOT_SUPPORTED"
    numbers = {name: value for name, value in vars(cublas).items() if type(value) is int and name[0] != "_"}
    for matrix, value in zip("ABCD", cublas.MATMUL_PREF_MIN_ALIGNMENTS, strict=True):
        numbers[f"MATMUL_PREF_MIN_ALIGNMENT_{matrix}_BYTES"] = value
    for name, value in numbers.items():
        assert int(re.search(rf"\bCUBLAS(?:LT)?_{name} = (-?\d+)", headers)[1]) == value, name


def test_the_real_library_accepts_our_descriptors(headers):
    """They are in host memory, so this needs no device."""
    matrix = cublas.Matrix(jt.bfloat16, False, 64, 0)
    with session.assuming(90):
        gemm = cublas.Gemm(jt.device("cuda", 0), 8, 16, 32, 1, matrix._replace(is_transposed=True), matrix, matrix)
    recipe = cublas._Recipe(gemm)
    recipe.use_bias(256)
    assert recipe.operation and all(recipe.layouts) and ctypes.sizeof(recipe.choice) == 96
