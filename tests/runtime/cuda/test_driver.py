"""The real driver layer and NVIDIA's bindings, on a stand-in for libcuda. Each scenario has a process of its own."""

import ctypes
import gc
import os
import shutil
import struct
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import jittensor as jt
from jittensor.codegen import loader
from jittensor.codegen.arguments import Address, Scratch, Word
from jittensor.codegen.vocabulary import Out
from jittensor.runtime.cuda import launch, session
from jittensor.runtime.launch import Launch

NOT_READY, ILLEGAL_ADDRESS = 600, 700


class StandIn:
    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")

    def __getitem__(self, name):
        return (ctypes.c_char * (1 << 20)).in_dll(self.library, name)

    def set(self, name, value):
        ctypes.c_int.in_dll(self.library, name).value = value

    def calls(self):
        """Those since the last look."""
        text, self["calls"].value = self["calls"].value.decode(), b""
        return [line.strip() for line in text.splitlines()]

    def names(self):
        return [line.split()[0] for line in self.calls()]


def store_sum(x: Out, real, whole, constant, shared):
    x[0] = real + whole + constant


def devices(cuda):
    assert jt.cuda.is_available() and jt.cuda.device_count() == 2 and not jt.cuda.is_initialized()
    assert tuple(jt.cuda.get_device_properties(1))[:10] == ("Stand-in 1", 9, 0, 80 << 30, 16, 97, 81, 39, 82, 38)
    assert jt.cuda.mem_get_info() == (70 << 30, 80 << 30)
    assert jt.cuda.can_device_access_peer(0, 1) and not jt.cuda.can_device_access_peer(1, 1)
    jt.cuda.synchronize(1)
    assert "cuCtxSynchronize 101" in cuda.calls()
    cuda.set("status", ILLEGAL_ADDRESS)
    with pytest.raises(jt.AcceleratorError, match="cuCtxSynchronize: CUDA_ERROR_ILLEGAL_ADDRESS"):
        jt.cuda.synchronize()


def launches(cuda):
    x, side = jt.empty(4, device="cuda:1"), jt.cuda.Stream(1)
    arguments = (Address(jt.float32), Word(jt.float32), Word(jt.int64), 77, Scratch(jt.uint8, 50 << 10))
    described = Launch(store_sum, 70_000, 0.0, arguments, threads=96, device=x.device)
    cubin, symbol = loader.precompile(launch.describe(described)[0])
    cuda.set("image_bytes", len(cubin))
    cuda.calls()
    run = launch.bind(described)[0]
    assert cuda["image"].raw[: len(cubin)] == cubin and symbol.encode() in cubin
    assert ctypes.string_at(cuda["symbol"]).decode() == symbol
    with side:
        run(session.enter(x.device), x.data_ptr(), 1.5, -3)
    grid = f"cuLaunchKernel 70000 1 1 96 1 1 {50 << 10}"
    assert cuda.calls() == ["cuModuleLoadData 101", "cuFuncSetAttribute 8 97", f"{grid} {side.cuda_stream}"]
    assert struct.unpack_from("=5qqf4x3q", cuda["parameters"]) == (0, 0, 0, 0, 0, x.data_ptr(), 1.5, -3, 77, 0)
    cuda.set("status", ILLEGAL_ADDRESS)
    with pytest.raises(jt.AcceleratorError, match="store_sum: CUDA_ERROR_ILLEGAL_ADDRESS"):
        run(session.enter(x.device), x.data_ptr(), 1.5, -3)
    assert cuda.calls() == [f"{grid} 0"]


def operators(cuda):
    x, scale = jt.empty(4, device="cuda"), jt.tensor(2.0)
    x + x, x * scale
    cuda.calls()
    x + x
    assert cuda.names() == ["cuLaunchKernel"]
    x * scale
    assert cuda.names() == ["cuMemcpyAsync", "cuLaunchKernel"]
    worker = threading.Thread(target=lambda: x + x)
    worker.start()
    worker.join()
    assert cuda.names() == ["cuLaunchKernel"]


def memory(cuda):
    host = jt.arange(100.0)
    x = host.cuda()
    assert cuda.calls()[-3:] == [f"cuMemAlloc {2 << 20}", "cuMemcpyAsync 400 0", "cuStreamSynchronize 0"]
    assert x.to("cuda:1").tolist() == host.tolist()
    assert "cuCtxEnablePeerAccess 100 101 0" in cuda.calls()
    with pytest.raises(jt.OutOfMemoryError):
        jt.empty(1 << 30, device="cuda:1")
    assert cuda.names() == ["cuMemAlloc", "cuCtxSynchronize", "cuMemFree", "cuMemAlloc"]
    assert jt.as_tensor(type("Array", (), {"__cuda_array_interface__": x.__cuda_array_interface__})).device == x.device
    assert session.driver().device_at(jt.empty(1, device="cuda:1").data_ptr()) == 1


def pinned(cuda):
    from jittensor.runtime.cuda.memory import PINNED_CACHE

    x, host = jt.empty(100, device="cuda"), jt.empty(100, pin_memory=True)
    assert cuda.calls()[-1] == f"cuMemHostAlloc {2 << 20} 3"
    assert jt.from_numpy(host.numpy()).is_pinned() and not jt.from_numpy(jt.empty(9).numpy()).is_pinned()
    x.copy_(host, non_blocking=True), host.copy_(x, non_blocking=True)
    assert cuda.names() == ["cuMemcpyAsync"] * 2
    x.to("cpu", non_blocking=True)
    assert cuda.names() == ["cuMemcpyAsync", "cuStreamSynchronize"]
    address = host.data_ptr()
    del host
    cuda.set("status", NOT_READY)
    other = jt.empty(100, pin_memory=True)
    assert other.data_ptr() != address
    cuda.set("status", 0)
    assert jt.empty(100, pin_memory=True).data_ptr() == address
    del other
    PINNED_CACHE.empty()
    assert cuda.names()[-1] == "cuMemFreeHost"


def streams(cuda):
    jt.cuda.synchronize(), cuda.calls()
    side, start, end = jt.cuda.Stream(priority=-1), jt.cuda.Event(True), jt.cuda.Event(True, blocking=True)
    start.record(), end.record(side), side.wait_event(start), end.synchronize()
    assert start.elapsed_time(end) == 1.5 and side.query()
    s, a, b = side.cuda_stream, start.cuda_event, end.cuda_event
    calls = cuda.calls()
    assert calls[:7] == [
        "cuStreamCreateWithPriority 1 -1", "cuEventCreate 0", f"cuEventRecord {a} 0", "cuEventCreate 1",
        f"cuEventRecord {b} {s}", f"cuStreamWaitEvent {s} {a} 0", f"cuEventSynchronize {b}",
    ]  # fmt: skip
    assert calls[-2:] == [f"cuEventElapsedTime {a} {b}", f"cuStreamQuery {s}"]
    side.wait_stream(jt.cuda.default_stream())
    event = b + 1
    assert cuda.calls() == [
        "cuEventCreate 2", f"cuEventRecord {event} 0", f"cuStreamWaitEvent {s} {event} 0", f"cuEventDestroy {event}"
    ]  # fmt: skip
    cuda.set("status", NOT_READY)
    assert not side.query() and not end.query()
    with pytest.raises(RuntimeError, match="completed"):
        start.elapsed_time(end)


def graphs(cuda):
    inputs = jt.empty(5, 8, device="cuda:1").unbind()
    compiled = jt.compile(lambda x: x.flip(0).roll(1).cumsum(0).flip(0).cumsum(0))
    for x in inputs[:2]:  # traced, and then launched one by one
        compiled(x)
    cuda.calls()
    compiled(inputs[2])
    _, begin, *launches, end, instantiate, launched = cuda.calls()
    stream = begin.split()[1]
    assert (begin, end) == (f"cuStreamBeginCapture {stream} 1", f"cuStreamEndCapture {stream}")
    assert (instantiate, launched) == ("cuGraphInstantiateWithFlags 0", "cuGraphLaunch 0")
    assert len(launches) >= 4 and all(x.startswith("cuLaunchKernel") and x.endswith(stream) for x in launches)
    compiled(inputs[2])
    assert cuda.calls() == ["cuGraphLaunch 0"]
    compiled(inputs[3])
    assert cuda.calls() == [" ".join(["cuGraphExecKernelNodeSetParams", *launches[0].split()[1:-1]]), launched]
    assert inputs[3].data_ptr() // 32 in [word // 32 for word in struct.unpack_from("=8q", cuda["parameters"])]
    if not (child := os.fork()):
        del compiled
        gc.collect()
        os._exit(len(cuda.calls()))
    assert os.waitpid(child, 0)[1] == 0
    del compiled
    gc.collect()
    assert sorted(cuda.names()) == ["cuGraphDestroy", "cuGraphExecDestroy"]


def forks(cuda):
    x, event = jt.empty(4, device="cuda"), jt.cuda.default_stream().record_event()
    x + x
    cuda.calls()
    if not (child := os.fork()):
        for use in (lambda x: x + x, jt.Tensor.cpu, lambda x: jt.cuda.synchronize(), lambda x: jt.ones(1).cuda()):
            with pytest.raises(RuntimeError, match="spawn"):
                use(x)
        del x, event
        jt.cuda.empty_cache()
        os._exit(len(cuda.calls()) or (jt.ones(2) * 2).tolist() != [2, 2])
    assert os.waitpid(child, 0)[1] == 0
    x + x


def exits(cuda):
    side = jt.cuda.Stream()
    cycle = sys.kept = [jt.empty(4, device="cuda"), jt.empty(4, pin_memory=True), side.record_event()]
    cycle[0].record_stream(side)
    cycle += [cycle, jt.to_dlpack(cycle[0]), jt.from_dlpack(cycle[0]), jt.empty(4, device="cuda")]


def unusable(cuda):
    assert not jt.cuda.is_available() and jt.cuda.device_count() == 0
    with pytest.raises(RuntimeError, match=os.environ["EXPECTED"]):
        jt.ones(1, device="cuda")


def without_the_extra(cuda):
    sys.modules["cuda.bindings"] = None
    unusable(cuda)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pytest.importorskip("cuda.bindings")
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    folder, source = tmp_path_factory.mktemp("driver"), Path(__file__).with_name("standin.c")
    command = ["cc", "-O1", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so.1", source]
    subprocess.run(command, check=True)
    return folder


CASES = [
    *[(scenario, {}) for scenario in (devices, launches, operators, memory, pinned, streams, graphs, forks, exits)],
    *[(scenario, {"STANDIN_DEVICES": "1"}) for scenario in (operators, forks)],
    (unusable, {"STANDIN_DEVICES": "0", "EXPECTED": "CUDA_ERROR_NO_DEVICE"}),
    (unusable, {"STANDIN_VERSION": "12040", "EXPECTED": "supports CUDA 12.4"}),
    (unusable, {"JITTENSOR_CUDA": "emulated", "EXPECTED": "JITTENSOR_CUDA must be"}),
    (without_the_extra, {"EXPECTED": r"pip install 'jittensor\[cuda\]'"}),
]


@pytest.mark.parametrize(("scenario", "settings"), CASES)
def test_on_the_stand_in(folder, scenario, settings, pytestconfig):
    environment = os.environ | {"LD_LIBRARY_PATH": str(folder), "JITTENSOR_CUDA": ""} | settings
    program = f"from tests.runtime.cuda.test_driver import *; {scenario.__name__}(StandIn())"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", program]
    done = subprocess.run(command, env=environment, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert not done.stderr and not done.returncode, done.stderr
