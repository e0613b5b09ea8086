import gzip
import itertools
import json
import threading

import pytest
import torch as reference

import jittensor as torch
import jittensor.autograd.profiler as older
from jittensor.autograd.graph import saved_tensors_hooks
from jittensor.codegen import loader
from jittensor.codegen.cache import counters
from jittensor.core.state import thread
from jittensor.profiler import ProfilerActivity, profile, record_function, schedule, tensorboard_trace_handler
from jittensor.runtime import launch

CPU = [ProfilerActivity.CPU]


def by_key(recorded, **grouping):
    return {each.key: each for each in recorded.key_averages(**grouping)}


@pytest.fixture(scope="module")
def recorded():
    x, weight = torch.ones(2, 3), torch.ones(3, 4, requires_grad=True)
    options = dict.fromkeys(("record_shapes", "profile_memory", "with_flops", "with_stack"), True)
    with profile(activities=CPU, **options) as recorded, record_function('a "step"\n'):
        y = torch.mm(x, weight) + torch.mm(x, weight)
        y.flatten().backward(torch.ones(8))
        torch.mm(x[:1], weight)
    assert weight.grad.tolist() == [[4.0] * 4] * 3 and thread.modes == []
    return recorded


def test_events_form_a_tree_whose_times_add_up(recorded):
    events = recorded.events()
    assert [event.name for event in events if event.cpu_parent is None] == ['a "step"\n']
    for event in events:
        inside = sum(child.cpu_time_total for child in event.cpu_children)
        assert event.self_cpu_time_total >= 0
        assert event.cpu_time_total == pytest.approx(event.self_cpu_time_total + inside)
        assert event.time_range.elapsed_us() == pytest.approx(event.cpu_time_total + event.compile_time_total, abs=0.1)
    assert events.self_cpu_time_total == pytest.approx(events[0].cpu_time_total)


def test_composites_and_backward_nodes_hold_their_operators(recorded):
    children = {event.name: [child.name for child in event.cpu_children] for event in recorded.events()}
    assert children["aten::flatten"]
    assert children["MmBackward0"]


def test_sums_by_name_and_shape(recorded):
    sums = recorded.key_averages(group_by_input_shape=True)
    (product,) = [each for each in sums if (each.key, each.input_shapes) == ("aten::mm", [[2, 3], [3, 4]])]
    assert (product.count, product.flops, product.self_cpu_memory_usage) == (2, 2 * 48, 2 * 32)
    assert (by_key(recorded)["MmBackward0"].count, by_key(recorded)["aten::flatten"].cpu_memory_usage) == (2, 0)
    assert __file__ in by_key(recorded, group_by_stack_n=1)["aten::mm"].stack[0]


def test_the_table_sorts_and_limits(recorded):
    sums = recorded.key_averages()
    lines = sums.table(sort_by="flops", row_limit=2).splitlines()
    assert [line.split()[0] for line in lines[3:5]] == ["aten::mm", "aten::add"] and lines[5] == lines[0]
    assert len({len(line) for line in sums.table("self_cuda_time_total", -1).splitlines()[:-2]}) == 1
    with pytest.raises(AttributeError, match="cannot sort by 'speed'"):
        sums.table(sort_by="speed")


def test_exports(recorded, tmp_path):
    recorded.add_metadata("note", 'a "b"')
    recorded.export_chrome_trace(tmp_path / "trace.json")
    trace = json.loads((tmp_path / "trace.json").read_text())
    slices = [each for each in trace["traceEvents"] if each["cat"] != "compile"]
    assert [each["name"] for each in slices] == [event.name for event in recorded.events()] and trace["note"] == 'a "b"'
    for first, second in itertools.combinations(trace["traceEvents"], 2):
        end = first["ts"] + first["dur"]
        assert second["ts"] >= end - 0.01 or second["ts"] + second["dur"] <= end + 0.01, "slices must nest"
    recorded.export_stacks(tmp_path / "stacks.txt")
    lines = [line.split(" ") for line in (tmp_path / "stacks.txt").read_text().splitlines()]
    assert any(frames.endswith(":_recorded;aten::mm") and int(time) > 0 for frames, time in lines)


def test_compile_time_is_apart(tmp_path, monkeypatch, request):
    if request.config.getoption("--block-numba"):
        pytest.skip("it compiles")
    x, weight = torch.ones(2, 3), torch.ones(3, 4, requires_grad=True)
    torch.mm(x, weight)
    monkeypatch.setenv("JITTENSOR_CACHE_DIR", str(tmp_path))

    def pack(tensor):
        """Compiles inside the first call, whichever kernels other tests have left in this process."""
        loader.precompile(launch._WORKER)
        return tensor

    before = counters.compile_seconds
    with profile(activities=CPU) as recorded, record_function("both"), saved_tensors_hooks(pack, lambda x: x):
        torch.mm(x, weight)
        torch.mm(x, weight)
    first, second = [event for event in recorded.events() if event.name == "aten::mm"]
    assert first.self_compile_time_total == pytest.approx((counters.compile_seconds - before) * 1e6)
    assert by_key(recorded)["both"].compile_time_total == first.compile_time_total > second.compile_time_total == 0
    assert first.cpu_time_total == pytest.approx(first.time_range.elapsed_us() - first.compile_time_total, abs=0.1)
    assert "  Compile  " in recorded.key_averages().table()


def test_schedules_equal_pytorchs():
    names = "wait", "warmup", "active", "repeat", "skip_first", "skip_first_wait"
    for values in itertools.product((0, 2), (1, 2), (1, 3), (0, 2), (0, 3), (0, 1)):
        options = dict(zip(names, values, strict=True))
        ours, theirs = schedule(**options), reference.profiler.schedule(**options)
        assert [ours(step).name for step in range(20)] == [theirs(step).name for step in range(20)]


@pytest.mark.parametrize(("accumulates", "last"), [(False, [6]), (True, [2, 3, 6])])
def test_each_cycle_writes_a_trace(accumulates, last, tmp_path):
    options = {"schedule": schedule(wait=1, warmup=1, active=2), "acc_events": accumulates}
    with profile(activities=CPU, on_trace_ready=tensorboard_trace_handler(tmp_path, "w", True), **options) as recorded:
        for _ in range(6):
            torch.ones(2, 3)
            recorded.step()
    traces = [json.loads(gzip.decompress(path.read_bytes())) for path in sorted(tmp_path.glob("w.*.pt.trace.json.gz"))]
    steps = [[each["name"] for each in trace["traceEvents"] if "#" in each["name"]] for trace in traces]
    assert steps == [[f"ProfilerStep#{step}" for step in cycle] for cycle in ([2, 3], last)]
    assert by_key(recorded)["ProfilerStep*"].count == len(last)


def test_errors_other_threads_and_pauses_leave_the_rest_whole():
    x = torch.ones(2, 3)
    with profile(activities=CPU) as recorded:
        with pytest.raises(RuntimeError, match="no recording has finished"):
            recorded.events()
        with pytest.raises(RuntimeError):
            torch.mm(x, x)
        worker = threading.Thread(target=x.t)
        worker.start()
        worker.join()
        recorded.toggle_collection_dynamic(False, CPU)
        x.t()
        recorded.toggle_collection_dynamic(True, CPU)
        record_function("decorated")(x.t)()
    assert [event.name for event in recorded.events() if not event.cpu_parent] == ["aten::mm", "decorated"]


def test_it_sees_what_autocast_runs():
    x = torch.ones(2, 2)
    with torch.autocast("cpu"), profile(activities=CPU) as recorded:
        assert torch.mm(x, x).dtype is torch.bfloat16
    assert [event.name for event in recorded.events() if not event.cpu_parent] == ["aten::to", "aten::to", "aten::mm"]


def test_cuda_time_is_that_of_operators_on_the_device():
    with profile(activities=[*CPU, ProfilerActivity.CUDA]) as recorded, record_function("all"):
        torch.ones(2, 3)
        torch.zeros(2, 3, device="cuda")
    sums = by_key(recorded)
    assert sums["all"].cuda_time_total == sums["aten::zeros"].device_time_total > sums["aten::ones"].device_time == 0
    assert "Self CUDA time total" in recorded.key_averages().table()


def test_the_older_interface():
    with older.profile(record_shapes=True) as recorded, older.record_function("block"):
        torch.ones(2, 3)
    assert [event.name for event in recorded.function_events][:2] == ["block", "aten::ones"]
    assert "aten::ones" in str(recorded)
    with older.profile(enabled=False) as nothing, older.emit_nvtx(enabled=False):
        assert nothing is None and thread.modes == []
