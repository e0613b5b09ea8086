"""DistributedDataParallel and SyncBatchNorm. Each rank also computes, alone, what all should get together."""

import copy
import pickle
import sys
import warnings
from unittest import mock

from checking import raises, run_checks

import jittensor as torch
import jittensor.distributed as dist
from jittensor import nn
from jittensor.nn.parallel import DistributedDataParallel as DDP
from jittensor.utils.checkpoint import checkpoint
from jittensor.utils.data import DistributedSampler

dist.init_process_group()
RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS, LAST = range(SIZE), SIZE - 1
TINY_BUCKETS = {"bucket_cap_mb": 1e-5}


def batch(rank, step=0, rows=4):
    return torch.randn(rows, 3, generator=torch.Generator().manual_seed(100 * step + rank))


def assert_close(got, want):
    assert (got is None) == (want is None)
    if got is not None:
        pairs = zip(*[each.detach().to_dense().flatten().tolist() for each in (got, want)], strict=True)
        assert got.shape == want.shape and all(abs(a - b) <= 1e-5 * (1 + abs(b)) for a, b in pairs), (got, want)


def assert_same_everywhere(tensors):
    dist.all_gather_object(found := [None] * SIZE, [None if t is None else t.to_dense().tolist() for t in tensors])
    assert found == [found[0]] * SIZE


def assert_gradients(module, alone):
    for got, want in zip(module.parameters(), alone.parameters(), strict=True):
        assert_close(got.grad, want.grad)
    assert_same_everywhere([each.grad for each in module.parameters()])


class Branches(nn.Module):
    """A trunk with a tied weight, a head that a call chooses, and a head that none uses."""

    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleList([nn.Linear(3, 3) for _ in range(3)])
        self.first, self.second = nn.Linear(3, 3), nn.Linear(3, 3)
        self.second.weight = self.first.weight

    def forward(self, x, head=0, is_reentrant=None):
        for layer in (self.first, self.second):
            x = layer(x) if is_reentrant is None else checkpoint(layer, x * 1, use_reentrant=is_reentrant)
        return {"loss": (self.heads[head](x) * x).mean()}


def wrapped(make=Branches, **options):
    torch.manual_seed(RANK)
    model = DDP(make(), **options)
    torch.manual_seed(0)
    return model, make()


def average(alone, step=0, ranks=RANKS, divisor=SIZE, head=lambda rank: 0):
    for rank in ranks:
        (alone(batch(rank, step), head(rank))["loss"] / divisor).backward()


def check_gradients_with_tied_and_unused_parameters():
    for options in ({}, TINY_BUCKETS, {"gradient_as_bucket_view": True, "find_unused_parameters": True}):
        model, alone = wrapped(**options)
        assert [each.tolist() for each in model.parameters()] == [each.tolist() for each in alone.parameters()]
        for step in range(4):
            for each in (model, alone) if step != 3 else ():
                each.zero_grad(set_to_none=step < 2)
            model(batch(RANK, step), head=(RANK + step) % 2)["loss"].backward()
            average(alone, step, head=lambda rank, step=step: (rank + step) % 2)
            assert_gradients(model, alone)
        assert model.module.heads[2].weight.grad is None and next(iter(model.state_dict())).startswith("module.")


def check_a_kept_gradient_is_not_overwritten():
    model, _ = wrapped()
    model(batch(RANK))["loss"].backward()
    model.zero_grad()
    model(batch(RANK))["loss"].backward()
    kept = model.module.first.weight.grad
    before = kept.tolist()
    model.zero_grad()
    model(batch(RANK, 1))["loss"].backward()
    assert kept.tolist() == before != model.module.first.weight.grad.tolist()


def check_accumulation():
    model, alone = wrapped()
    with model.no_sync():
        model(batch(RANK, 0), head=1)["loss"].backward()
    for step in (1, 2):
        model.require_backward_grad_sync = step == 2
        loss = model(batch(RANK, step))["loss"]
        if step == 1 and RANK == 0:  # nothing may be sent
            with mock.patch.object(dist.group.WORLD, "_comm", None):
                loss.backward()
        else:
            loss.backward()
    for step in range(3):
        average(alone, step, head=lambda rank, step=step: int(step == 0))
    assert_gradients(model, alone)


def check_buckets_leave_during_the_pass_through_a_hook():
    model, alone = wrapped(**TINY_BUCKETS)
    events = []

    def hook(state, bucket):
        state.append("last" if bucket.is_last() else bucket.index())
        work = dist.all_reduce(bucket.buffer() / SIZE, async_op=True)
        return work.get_future().then(lambda future: future.value()[0])

    model.register_comm_hook(events, hook)
    for _ in range(2):  # the first shows the order
        events.clear()
        x = batch(RANK).requires_grad_() * 1
        x.register_hook(lambda _: events.append("input"))
        model(x)["loss"].backward()
        average(alone)
    assert events.index(0) < events.index("input") < events.index("last")
    assert_gradients(model, alone)


def check_checkpoints_and_static_graphs():
    for is_reentrant, options in ((False, {}), (True, {"static_graph": True})):
        model, alone = wrapped(**options, **TINY_BUCKETS)
        for step in range(3):
            model(batch(RANK, step).requires_grad_(), is_reentrant=is_reentrant)["loss"].backward()
            average(alone, step)
            assert_gradients(model, alone)
    model, alone = wrapped(**TINY_BUCKETS)
    with raises(RuntimeError, "first.weight got a gradient more often than expected.*use_reentrant=False"):
        model(batch(RANK).requires_grad_(), is_reentrant=True)["loss"].backward()
    model.zero_grad()
    model(batch(RANK))["loss"].backward()
    average(alone)
    assert_gradients(model, alone)


def check_copies_and_thawed_parameters():
    def make():
        model = Branches()
        model.first.weight.requires_grad_(False)
        return model

    original, alone = wrapped(make)
    for model in (copy.deepcopy(original), pickle.loads(pickle.dumps(original)), original):
        model.requires_grad_(), alone.requires_grad_().zero_grad()
        model(batch(RANK))["loss"].backward()
        average(alone)
        assert_gradients(model, alone)
    module = original.module
    del original, model
    assert not module.first.bias._node.hooks.accumulated


def check_buffers_follow_the_first_rank():
    def make():
        module = nn.Linear(3, 3)
        module.register_buffer("count", torch.tensor(RANK))
        module.register_buffer("own", torch.tensor([RANK + 0.5]))
        module.register_buffer("repeated", torch.tensor([RANK, 1]).expand(2, 2))
        DDP._set_params_and_buffers_to_ignore_for_model(module, ["own"])
        return module

    for options, at_start, at_forward in (
        ({}, 0, 0), ({"forward_sync_buffers": False}, 0, RANK), ({"broadcast_buffers": False}, RANK, RANK),
    ):  # fmt: skip
        model = DDP(module := make(), **options)
        assert module.count.item() == at_start and module.repeated.tolist() == [[at_start, 1]] * 2
        module.count.fill_(RANK)
        version = module.count._version
        model(batch(RANK))
        assert (module.count.item(), module.count._version, module.own.item()) == (at_forward, version, RANK + 0.5)


def check_uneven_inputs():
    for by_all in (True, False):
        model, alone = wrapped()
        with model.join(divide_by_initial_world_size=by_all):
            for step in range(RANK + 1):
                model.zero_grad(), alone.zero_grad()
                model(batch(RANK, step))["loss"].backward()
                average(alone, step, RANKS[step:], SIZE if by_all else SIZE - step)
                assert_close(model.module.first.bias.grad, alone.first.bias.grad)
            model.module.heads[2].bias.data.fill_(RANK)
        assert model.module.heads[2].bias.tolist() == [LAST] * 3
    if SIZE > 1:
        with raises(RuntimeError, "exhausted its inputs"), model.join(throw_on_early_termination=True):
            for _ in range(RANK):
                model(batch(RANK))


def check_a_trace_never_replays_a_step_without_its_reduction():
    model, alone = wrapped()
    compiled = torch.compile(model)
    for step in range(3):
        with warnings.catch_warnings(action="ignore"):  # that it runs eagerly
            compiled(batch(RANK, step))["loss"].backward()
        average(alone, step)
    assert_gradients(model, alone)


def check_sparse_gradients():
    model, alone = wrapped(lambda: nn.Sequential(nn.Embedding(5, 3, sparse=True), nn.Linear(3, 3)))
    model(torch.tensor([0, RANK + 1])).mean().backward()
    for rank in RANKS:
        (alone(torch.tensor([0, rank + 1])).mean() / SIZE).backward()
    assert model.module[0].weight.grad.is_sparse
    assert_gradients(model, alone)
    model = DDP(nn.Embedding(5, 3))
    model.module.sparse = True
    with raises(NotImplementedError, "weight has a sparse gradient"):
        model(torch.tensor([0])).mean().backward()


def check_models_that_differ_are_refused():
    if SIZE > 1:
        is_odd = RANK == LAST
        with raises(RuntimeError, rf"rank 0 has weight: trainable float32\[3, 3\], but rank {LAST} .*\[4, 3\]"):
            DDP(nn.Linear(3, 3 + is_odd))
        with raises(RuntimeError, f"rank {LAST} has nothing more"):
            DDP(nn.Linear(3, 3, bias=not is_odd))
        with raises(RuntimeError, f"rank {LAST} has weight: float32"):
            DDP(nn.Linear(3, 3).requires_grad_(not is_odd))
    with raises(RuntimeError, "no parameter that requires a gradient"):
        DDP(nn.ReLU())
    with raises(RuntimeError, "uninitialized parameters"):
        DDP(nn.LazyLinear(2))
    with raises(ValueError, "device_ids"):
        DDP(nn.Linear(3, 3), device_ids=[0])


def check_sync_batch_norm():
    for sizes in ([rank + 2 for rank in RANKS], [4] + [0] * LAST):
        alone = nn.BatchNorm1d(3)
        alone.weight.data = torch.tensor([0.5, 1.0, -2.0])
        norm = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(alone))
        own = slice(sum(sizes[:RANK]), sum(sizes[: RANK + 1]))
        whole, weights = batch(0, rows=sum(sizes)).requires_grad_(), batch(1, rows=sum(sizes))
        x = whole.detach()[own].requires_grad_()
        (got := norm(x)).backward(weights[own])
        (want := alone(whole)).backward(weights)
        assert_close(got, want[own])
        assert_close(x.grad, whole.grad[own])
        for parameter in norm.parameters():
            dist.all_reduce(parameter.grad)
        assert_gradients(norm, alone)
        for name, buffer in norm.named_buffers():
            assert_close(buffer, getattr(alone, name))
        if RANK == 0:  # evaluation needs no other rank
            assert_close(norm.eval()(x), alone.eval()(x))


def check_the_sampler_asks_the_group():
    dist.all_gather_object(shares := [None] * SIZE, list(DistributedSampler(range(12), shuffle=False)))
    assert shares == [list(range(rank, 12, SIZE)) for rank in RANKS]


def check_cuda_and_other_formats():
    if "--full" not in sys.argv:
        return
    model, alone = wrapped(lambda: Branches().cuda(), device_ids=[0])
    with torch.cuda.stream(torch.cuda.Stream()):
        model(batch(RANK))["loss"].backward()
    torch.cuda.synchronize()
    average(alone.cpu())
    assert_gradients(model, alone)
    model, alone = wrapped(lambda: nn.Conv2d(3, 2, 2).to(memory_format=torch.channels_last))
    model(batch(RANK).view(1, 3, 2, 2)).mean().backward()
    for rank in RANKS:
        (alone(batch(rank).view(1, 3, 2, 2)).mean() / SIZE).backward()
    assert_gradients(model, alone)


run_checks(globals())
