"""What may befall a program. Each scenario runs alone: python mishaps.py SCENARIO FOLDER [ARGUMENT...]"""

import contextlib
import errno
import faulthandler
import importlib
import math
import multiprocessing
import os
import resource
import signal
import sys
import threading
import time
from array import array
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def library():
    """Imported late, since some scenarios load other libraries first."""
    import jittensor

    return jittensor


def raised(kind, function, *arguments):
    try:
        function(*arguments)
    except kind as error:
        return error
    raise AssertionError(f"{function} raised nothing")


def compute(names=("sqrt", "floor")):
    """Returns how many kernels it compiled."""
    from jittensor.codegen.cache import counters

    jt, before = library(), counters.compiles
    x = jt.frombuffer(array("f", [6.25] * 40), dtype=jt.float32)
    for name in names:
        assert getattr(x, name)().tolist() == [getattr(math, name)(6.25)] * 40
    return counters.compiles - before


class Processes:
    """They share an empty cache. To save time, forked ones inherit Numba, the declarations and the launcher."""

    def __init__(self, folder, method):
        if method == "fork":
            compute(["ceil"])
            compile_afresh("trunc")
        os.environ["JITTENSOR_CACHE_DIR"] = str(folder)
        self.context = multiprocessing.get_context(method)

    def statuses(self, function, *arguments, count=1):
        processes = [self.context.Process(target=function, args=arguments, daemon=True) for _ in range(count)]
        for process in processes:
            process.start()
        for process in processes:
            process.join()
        return [process.exitcode for process in processes]

    def check_recovery(self):
        assert self.statuses(must_compile, True) == [0]
        assert self.statuses(must_compile, False) == [0]


def compile_afresh(name):
    os.environ["JITTENSOR_DEBUG"] = "uncached"
    assert compute([name])
    del os.environ["JITTENSOR_DEBUG"]


def must_compile(is_expected):
    assert bool(compute()) == is_expected


def compute_together(barrier):
    barrier.wait()
    compute()


def crowd(folder, method):
    processes = Processes(folder, method)
    assert processes.statuses(compute_together, processes.context.Barrier(8), count=8) == [0] * 8
    assert {path.suffix for path in folder.iterdir()} == {".jtc"}
    assert processes.statuses(must_compile, False) == [0]


def die_compiling():
    def watch(frame, event, argument):
        if frame.f_code.co_name == "emit_object":
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    compute()


def limit_files(length):
    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_FSIZE, (length, length))


def die_writing():
    """The system kills it once part of an entry is on the disk."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    limit_files(500)
    compute()


def kills(folder, method):
    processes = Processes(folder, method)
    assert processes.statuses(die_compiling) == [-signal.SIGKILL]
    assert processes.statuses(die_writing) == [-signal.SIGXFSZ]
    assert [path.stat().st_size for path in folder.glob("*.jtc-partial")] == [500]
    processes.check_recovery()


def truncation(folder, method):
    processes = Processes(folder, method)
    assert processes.statuses(compute) == [0]
    for lengths in ([0, 1000], [16, 7]):  # the checksum has 16 bytes
        for number, path in enumerate(sorted(folder.iterdir())):
            os.truncate(path, min(lengths[number % 2], path.stat().st_size - 1))
        processes.check_recovery()


def work_on_a_full_disk(checkpoints):
    jt = library()
    old, new = ({"x": jt.frombuffer(bytearray(length), dtype=jt.uint8)} for length in (4, 100_000))
    saves = {checkpoints / "a.pt": jt.save, checkpoints / "a.safetensors": jt.serialization.save_safetensors}
    for path, save in saves.items():
        save(old, path)
    limit_files(500)
    assert compute()
    for path, save in saves.items():
        assert raised(OSError, save, new, path).errno == errno.EFBIG
        assert jt.load(path)["x"].tolist() == [0] * 4
    assert sorted(checkpoints.iterdir()) == list(saves)


def full_disk(folder, method):
    processes = Processes(folder / "cache", method)
    (folder / "checkpoints").mkdir()
    assert processes.statuses(work_on_a_full_disk, folder / "checkpoints") == [0]
    assert not list(folder.glob("cache/*partial"))
    processes.check_recovery()


def ramp(count):
    """Small integers, whose sums are exact."""
    jt = library()
    return jt.frombuffer(array("f", [0, 1, 2, 3] * (count // 4)), dtype=jt.float32)


def differentiate(weight, scale, rows=256):
    """Adds `scale * rows * (0, 1, 2, 3, 0, ...)` to each column of the weight's gradient, in parallel kernels."""
    x = ramp(rows * 64).view(rows, 64) * scale
    loss = (x @ weight).relu().sum()
    loss.backward()
    return loss.item()


def new_weight():
    return library().ones(64, 64, requires_grad=True)


def check_a_pass(scale=1.0, rows=256):
    weight = new_weight()
    assert differentiate(weight, scale, rows) == scale * rows * 96 * 64
    assert weight.grad.tolist() == [[scale * rows * (row % 4)] * 64 for row in range(64)]


def threads(_):
    """They start together, so they also race to import the operators and to plan and compile them."""
    jt, barrier, rounds = library(), threading.Barrier(8), 20
    shared = jt.frombuffer(array("f", [1] * 4096), dtype=jt.float32).view(64, 64).requires_grad_()
    sys.setswitchinterval(1e-5)

    def work(number):
        barrier.wait()
        for step in range(rounds):
            check_a_pass(number + 1.0, rows=200 + step)
            differentiate(shared, number + 1.0)
            with jt.set_grad_enabled(bool(number % 2)):
                assert (shared * 2.0).requires_grad == bool(number % 2)

    with ThreadPoolExecutor(8) as executor:
        list(executor.map(work, range(8)))
    assert shared.grad.tolist() == [[36 * rounds * 256 * (row % 4)] * 64 for row in range(64)]


def forks(_, count):
    """Two other threads are at work, so a fork finds the pool and the locks in any state."""
    stop, shared = threading.Event(), new_weight()

    def work():
        while not stop.is_set():
            differentiate(shared, 1.0, rows=2048)

    def in_child():
        check_a_pass()
        differentiate(shared, 1.0)
        assert sys.platform != "linux" or len(os.listdir("/proc/self/task")) > 1, "it started no workers"

    check_a_pass()
    with ThreadPoolExecutor(2) as executor:
        others = [executor.submit(work) for _ in range(2)]
        try:
            for _ in range(int(count)):
                time.sleep(0.003)
                (child := multiprocessing.get_context("fork").Process(target=in_child, daemon=True)).start()
                child.join()
                assert child.exitcode == 0
        finally:
            stop.set()
    assert [each.result() for each in others] == [None, None]
    check_a_pass()


def long_loop(_, kind, count):
    """It prints a line each time that it is ready for an interrupt."""
    jt, x = library(), ramp(1 << 16).view(-1, 64)
    weight = new_weight()

    def step():
        weight.grad = None
        (x @ weight).relu().sum().backward()
        return weight.grad

    step = jt.compile(step, fullgraph=True) if kind == "compiled" else step
    signal.signal(signal.SIGINT, signal.default_int_handler)  # which a background job does not inherit
    for _ in range(3):
        step()
    for _ in range(int(count)):
        with contextlib.suppress(KeyboardInterrupt):
            os.write(1, b"ready\n")
            while True:
                step()
        assert step().tolist() == [[1024 * (row % 4)] * 64 for row in range(64)]


def shortage(_):
    from jittensor.core.memory import HOST_POOL

    jt, side = library(), 1 << 24
    check_a_pass()
    one, kept = jt.ones(1, 1), ramp(4)
    column, row = one.expand(side, 1), one.expand(1, side)
    for request in (
        lambda: jt.empty(side, side),
        lambda: jt.empty(2**63 - 1, dtype=jt.uint8),
        lambda: jt.UntypedStorage(2**64),
        lambda: column * row,
        lambda: one.expand(side, side).contiguous(),
        lambda: one.resize_(side, side),
    ):
        assert "cpu is out of memory: cannot allocate" in str(raised(jt.OutOfMemoryError, request))
    assert one.tolist() == [[1]]
    if sys.platform == "linux":
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (300 << 20),) * 2)
        hoard = []
        raised(jt.OutOfMemoryError, lambda: [hoard.append(jt.empty(8 << 20)) for _ in range(100)])
        hoard.clear()
        retries = HOST_POOL.retries
        jt.empty(40 << 20)  # fits only if the pool gives its free blocks back
        assert HOST_POOL.retries == retries + 1
        HOST_POOL.empty()
    check_a_pass()
    assert kept.tolist() == [0, 1, 2, 3]


def no_openmp(_):
    """Compiling, parallel kernels, LAPACK and the FFT are all that could load it."""
    jt = library()
    check_a_pass()
    compile_afresh("sqrt")
    assert jt.linalg.det(ramp(4).view(2, 2)).item() == -2 and jt.fft.rfft(ramp(4)).tolist() == [6, -2 + 2j, -2]
    loaded = {Path(line.split()[-1]).name for line in Path("/proc/self/maps").read_text().splitlines()}
    assert any(name.startswith("libllvmlite") for name in loaded)
    assert not [name for name in loaded if name.startswith(("libgomp", "libomp", "libiomp", "libtbb", "omppool"))]


def use_jittensor():
    check_a_pass()
    assert library().linalg.det(ramp(4).view(2, 2)).item() == -2


def use_torch():
    torch = importlib.import_module("torch")
    torch.set_num_threads(2)
    x = torch.ones(256, 256, requires_grad=True)
    (x @ x).sum().backward()
    assert x.grad.unique().tolist() == [512]


def use_sklearn():
    means = importlib.import_module("sklearn.cluster").KMeans(2, n_init=1, random_state=0)
    assert sorted(means.fit([[0.0], [8.0]] * 1000).cluster_centers_.ravel()) == [0, 8]


def neighbours(_, *names):
    """Each is loaded and runs on its own threads before the next is loaded."""
    for name in names * 2:
        globals()[f"use_{name}"]()
    compile_afresh("sqrt")


if __name__ == "__main__":
    faulthandler.enable()
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
