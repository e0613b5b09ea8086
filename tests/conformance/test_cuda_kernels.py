"""Every operator has a CUDA kernel, and the table's cases compile soundly for real devices.

The table differentiates in float64 alone, so here each case is planned, forward and backward, in float32 and halves.
"""

import pytest

import jittensor
from jittensor.cli import graphs
from jittensor.cli.calls import moved, uses_cuda, watching
from jittensor.cli.cuda import DEVICE, units_for
from jittensor.codegen.arguments import Address
from jittensor.compiler._fusion import MOST_BUFFERS
from jittensor.compiler._recording import OperatorCall, Recording, block_of, buffer_in, length_of
from jittensor.core import devices
from jittensor.core.spec import Spec
from jittensor.dispatch import table
from jittensor.dispatch.conversions import default_of
from jittensor.dispatch.planning import leaves, make_plan, map_leaves
from jittensor.kernels.matmul import cuda_library
from jittensor.nn import functional as F
from jittensor.runtime.launch import Launch, needed_units
from tests.cuda import soundness
from tests.operators.table import load_cases
from tests.operators.test_table import inputs_for, pull_back, scattered

HALVES = ("float16", "bfloat16")
# Without --full, one case in this many is planned with odd strides too. Each variant is then compiled for one
# architecture, which the case's name picks.
SCATTERED_SLICE = 8


def test_every_operator_with_a_cpu_kernel_has_a_cuda_one():
    with_kernels = [each for each in table.all_operators() if "CPU" in each.backends]
    assert len(with_kernels) > 200
    assert [each.name for each in with_kernels if "CUDA" not in each.backends] == []


def test_the_search_for_kernels_finds_both_kinds():
    assert {"pointwise.cuda.map_chunk", "creation.portable._arange"} < soundness.every_kernel()


def calls_of(case, dtype, arrange, device):
    calls = []
    with watching(calls.append):
        inputs = inputs_for(jittensor, case, dtype, device, arrange)
        pairs = zip(inputs, case.inputs, strict=True)
        variables = [
            x.requires_grad_() for x, each in pairs if case.grad and x.is_floating_point() and not each.constant
        ]
        pull_back(jittensor, case.function(jittensor, *inputs), variables, device, 0, create_graph=False)
    return [moved(call, DEVICE, only=devices.META) for call in calls]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", load_cases(), ids=lambda case: case.name)
def test_the_kernels_of_a_case_are_sound(case, architectures, pytestconfig):
    if not architectures:
        pytest.skip("needs --architectures")
    full = pytestconfig.getoption("--full")
    halves = [each for each in HALVES if each in case.dtypes]
    dtypes = [case.dtypes[0], *(halves if full or not halves else [halves[case.seed % len(halves)]])]
    variants = [(dtype, lambda tensor: tensor) for dtype in (*dtypes, *case.dtypes_to_test(False) * full)]
    variants += [(dtypes[0], scattered)] * (full or case.seed // 2 % SCATTERED_SLICE == 0)
    architecture = architectures[case.seed // 16 % len(architectures)]
    for dtype, arrange in variants:
        # The meta device makes the same calls with nothing to compile or run, unless values decide them.
        try:
            calls = calls_of(case, dtype, arrange, "meta" if case.meta else "cuda")
        except NotImplementedError:
            calls = calls_of(case, dtype, arrange, "cuda")
        soundness.check([], list(filter(uses_cuda, calls)), architectures if full else [architecture], full)


def steps(x):
    for count in (2, 300):
        weights = [x(64) for _ in range(count)]
        for weight in weights:
            weight.grad = x(64).detach()
        jittensor.optim.AdamW(weights, amsgrad=count == 2).step()
        jittensor.optim.SGD(weights, momentum=0.9).step()
        jittensor.optim.Adagrad(weights).step()
        jittensor._foreach_norm([each.grad for each in weights])
    scale, tracker = x(1).detach().float(), ids(1).int()
    jittensor._amp_update_scale_(scale, tracker, scale.clone(), 2.0, 0.5, 10)


def draws(x):
    weights = x(8, 100).detach()
    weights.uniform_(), weights.normal_(), weights.multinomial(1), weights.multinomial(5), weights.multinomial(5, True)
    jittensor.randperm(100_000, device="meta")
    keys = jittensor._philox_key_split(ids(2).view(jittensor.uint64), 8).unsqueeze(1)
    jittensor._philox_normal_(weights, keys), jittensor._philox_uniform_(weights, keys)
    return F.dropout(x(64, 64))


def ids(*shape):
    return jittensor.zeros(shape, dtype=jittensor.int64, device="meta")


# What the table lacks: random operators, optimizers, and the sizes at which other kernels take over.
PROGRAMS = {
    "optimizers": steps,
    "random numbers": draws,
    "one query": lambda x: F.scaled_dot_product_attention(x(1, 2, 1, 64), x(1, 2, 4096, 64), x(1, 2, 4096, 64)),
    "attention": lambda x: [F.scaled_dot_product_attention(*[x(2, 8, 512, n)] * 3, is_causal=True) for n in (64, 128)],
    "long rows": lambda x: [x(2, 1 << 20).softmax(1), x(2, 1 << 20).sum(1), x(2, 1 << 20).cumsum(1)],
    "many rows": lambda x: F.layer_norm(x(1 << 16, 768), (768,), x(768), x(768)),
    "large planes": lambda x: F.batch_norm(x(64, 4, 64, 64), None, None, x(4), x(4), training=True),
    "large windows": lambda x: F.adaptive_avg_pool2d(x(2, 4, 64, 64), 2),
    "long sorts": lambda x: x(2, 1 << 16).sort().values,
    "many indices": lambda x: [x(rows, 64).index_add(0, ids(20_000), x(20_000, 64)) for rows in (3, 2000, 1 << 20)],
    "scattering": lambda x: [x(64, n).scatter_add(1, ids(64, n), x(64, n)) for n in (4, 100, 100_000)],
    "linear": lambda x: [F.linear(x(rows, 768), x(3072, 768), x(3072)) for rows in (1, 256)],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_kernels_of_a_program_are_sound(name, architectures, pytestconfig):
    if not architectures:
        pytest.skip("needs --architectures")
    full, calls = pytestconfig.getoption("--full"), []
    for dtype in ("float32", *HALVES)[: 3 if full else 2]:

        def x(*shape, dtype=dtype):
            return jittensor.empty(shape, dtype=getattr(jittensor, dtype), device="meta", requires_grad=True)

        with watching(calls.append):
            for result in leaves(PROGRAMS[name](x)):
                result.backward(jittensor.empty_like(result))
    calls = [moved(call, DEVICE, only=devices.META) for call in calls]
    soundness.check([], list(filter(uses_cuda, calls)), architectures, full)


class Sketch(Recording):
    """A trace that is written down, with nothing run."""

    def new(self, spec):
        return buffer_in(self.add_block(length_of(spec), DEVICE), spec)

    def input(self, dtype, shape, strides=None):
        self.inputs.append(block_of(buffer := self.new(Spec.of(shape, dtype, DEVICE, strides))))
        return buffer

    def call(self, name, *given):
        operator = table.operator(name)
        arguments = (*given, *map(default_of, operator.schema.arguments[len(given) :]))
        specs = map_leaves(lambda each: getattr(each, "spec", each), arguments)
        result = self.new(make_plan(operator, specs).results[0].spec)
        self.calls.append(OperatorCall(operator, arguments, (result,)))
        self.outputs = {block_of(result)}
        return result


WIDE = (512, 1024)
# The strides of a fused map's operands after the first, and the reduction that it goes into.
FUSIONS = {
    "dense": (None, None),
    "broadcast": ((0, 1), None),
    "transposed": ((1, 512), None),
    "gaps": ((4096, 3), None),
    "rows": (None, ("sum.dim_IntList", (1,))),
    "columns": (None, ("sum.dim_IntList", (0,))),
    "all": (None, ("amax", (0, 1))),
}


# A reduction has the loads of up to four operands in flight at once.
@pytest.mark.parametrize(("name", "operands"), [*[(name, MOST_BUFFERS) for name in FUSIONS], ("all", 4)])
def test_the_largest_fused_kernels_are_sound(name, operands, architectures, pytestconfig):
    if not architectures:
        pytest.skip("needs --architectures")
    (strides, reduction), full = FUSIONS[name], pytestconfig.getoption("--full")
    if not full and (name not in ("dense", "transposed", "all") or operands < MOST_BUFFERS):
        pytest.skip("needs --full")
    for dtype in ("float32", *HALVES) if full else [("float32", "float16")[len(name) % 2]]:
        sketch, of = Sketch(), getattr(jittensor, dtype)
        value = sketch.input(of, WIDE)
        for turn in range(operands - 1):
            value = sketch.call(("mul.Tensor", "add.Tensor")[turn % 2], value, sketch.input(of, WIDE, strides))
            value = sketch.call(("tanh", "sigmoid", "gelu", "exp")[turn % 4], value)
        if reduction:
            sketch.call(reduction[0], value, reduction[1])
        for architecture in architectures if full else [architectures[len(name) // 2 % len(architectures)]]:
            units = list(units_for(sketch, [architecture], graphs.units_of))
            assert max(len(soundness.names(unit)) for unit in units) > 2 * (operands - 1)
            soundness.check(units, [], [architecture], with_doubles=False)


def test_the_kernels_of_sparse_tensors_are_sound(architectures, pytestconfig):
    """Their plans depend on the indices, so they run on the emulator, and `sound_cuda_kernels` inspects them."""
    if not architectures:
        pytest.skip("needs --architectures")
    for dtype in ("float32", *HALVES)[: 3 if pytestconfig.getoption("--full") else 1]:
        options = {"dtype": getattr(jittensor, dtype), "device": "cuda", "requires_grad": True}
        # One long row, whose first entry comes twice.
        indices = jittensor.tensor([[0] * 301, [0, *range(300)]], device="cuda")
        coo = jittensor.sparse_coo_tensor(indices, jittensor.ones(301, **options), (4, 300))
        csr, dense = coo.coalesce().to_sparse_csr(), jittensor.ones(300, 8, **options)
        csr = jittensor.sparse_csr_tensor(csr.crow_indices(), csr.col_indices(), csr.values(), csr.shape)
        results = [csr @ dense, csr @ dense[:, 0], csr.to_sparse_bsr((2, 2)) @ dense, (csr @ csr.t()).to_dense()]
        results.append(jittensor.sparse.mm(csr, dense, "amax"))
        sum(each.sum() for each in results).backward()
        assert results[0][0, 0].item() == pytest.approx(301, rel=0.01)


@pytest.mark.parametrize("dtype", [jittensor.float32, jittensor.float16])
def test_the_kernel_that_stands_in_for_a_fused_bias_is_sound(dtype, architectures):
    """It is launched only when cuBLASLt declines, so it is no step of a plan."""
    if not architectures:
        pytest.skip("needs --architectures")
    arguments = (Address(dtype), Address(dtype), 1)
    units = needed_units(Launch(cuda_library._repeat_bias, 1, 1.0, arguments, per_item=True, device=DEVICE))
    soundness.check(units, [], architectures, with_doubles=False)
