"""Calls every declared operator wrongly, in child processes with caps on memory and time. It prints JSON lines.

python -m tests.robustness.wrong_calls --calls 100000 [--seed N] [--operators REGEX] [--cases REGEX]
"""

import argparse
import collections
import contextlib
import faulthandler
import io
import json
import mmap
import os
import random
import re
import resource
import signal
import sys
import traceback
import warnings

import jittensor
from jittensor.cli.errors import CALL_ERRORS
from jittensor.codegen import progress
from jittensor.core.tensor import check_in_storage
from jittensor.dispatch import aten, table
from jittensor.dispatch.planning import leaves
from jittensor.runtime.checked import BadAccess
from tests.operators.table import load_cases
from tests.robustness.mutations import drawn, map_operands, mutated
from tests.robustness.operands import MOST_ELEMENTS, build
from tests.robustness.plausible import calls_in_table, differentiate, guesses

# Processor time for one call, not counting what it compiles, and the address space that it may add.
SECONDS, BYTES = 2, 1 << 30
# These families have one engine and one set of checks for hundreds of operators, and each call compiles a kernel.
_ALIKE = ("pointwise", "special", "foreach")
_SWAPS = {"cpu": {}, "cuda": {"cpu": "cuda", "cuda": "cpu"}}


def say(**fields):
    os.write(1, json.dumps(fields).encode() + b"\n")


@contextlib.contextmanager
def _off_the_clock(name):
    left, _ = signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, left)


def _set_caps():
    progress.compiling = _off_the_clock
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGPROF, all_threads=False, chain=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        with open("/proc/self/statm") as file:
            used = int(file.read().split()[0]) * mmap.PAGESIZE
        resource.setrlimit(resource.RLIMIT_AS, (used + BYTES, used + BYTES))


def _inspect(value):
    """A tensor that lies outside its storage, or has a wrong structure, would crash a later call."""
    for tensor in leaves(value):
        if not isinstance(tensor, jittensor.Tensor) or tensor.is_meta or not tensor.numel():
            continue
        if not tensor._spec.prefix:
            try:
                check_in_storage(tensor._spec, tensor._offset, tensor._storage)
            except RuntimeError as error:
                raise BadAccess(f"a result is outside its storage: {error}") from None
        elif "Sparse" in tensor._spec.prefix and tensor.numel() < MOST_ELEMENTS:
            tensor.detach().to_dense()


def _built(operator, arguments, on_tape):
    shared, values = [], []
    for declared, value in zip(operator.schema.arguments, arguments, strict=True):
        value = map_operands(lambda x: build(x, shared), value)
        if on_tape and declared.type.base == "Tensor" and not declared.is_write and "running" not in declared.name:
            for tensor in leaves(value):
                tensor.requires_grad_(tensor.dtype is jittensor.float32)
        values.append(value.untyped_storage() if declared.type.base == "Storage" else value)
    return values


def attempt(operator, arguments, on_tape):
    """How the call ends: "result", "error", "odd error", or None if its arguments cannot be made."""
    try:
        values = _built(operator, arguments, on_tape)
    except CALL_ERRORS:
        return None
    function = getattr(getattr(aten, operator.entry.name), operator.name.partition(".")[2] or "default")
    pairs = list(zip(operator.schema.arguments, values, strict=True))
    keywords = {each.name: value for each, value in pairs if each.keyword_only}
    try:
        results = function(*values[: len(values) - len(keywords)], **keywords)
        _inspect((results, values))
        if all(each.numel() < MOST_ELEMENTS for each in leaves(results) if isinstance(each, jittensor.Tensor)):
            differentiate(results)
    except CALL_ERRORS as error:
        if isinstance(error, ZeroDivisionError) or "cannot compile" in str(error):
            raise
        return "error"
    return "result"


class Driver:
    """Runs in a child. Its `note` tells the parent which call it is in."""

    def __init__(self, known, seed, device, note):
        self.known, self.seed, self.device, self.note = known, seed, device, note

    def call(self, operator, arguments, on_tape, counts):
        arguments = map_operands(lambda x: x._replace(device=_SWAPS[self.device].get(x.device, x.device)), arguments)
        described = f"{operator.name}{arguments}{' with gradients' * on_tape}"
        self.note.seek(8)
        self.note.write(described.encode()[: len(self.note) - 9] + b"\0")
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        try:
            outcome = attempt(operator, arguments, on_tape)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            outcome = "bad access" if isinstance(error, BadAccess) else "odd error"
            where = f"{'/'.join(place.filename.split('/')[-2:])}:{place.lineno}"
            say(problem=outcome, call=described, error=f"{error!r}"[:300], where=where)
        signal.setitimer(signal.ITIMER_PROF, 0)
        counts.update([outcome] if outcome else [])
        return outcome

    def relatives(self, operator):
        """Right calls of the operators that have this one's name, or else its family."""
        calls = {_stem(operator): [], operator.entry.family: []}
        for name, known in self.known.items():
            other = table.operator(name)
            for key in {_stem(other), other.entry.family} & calls.keys():
                names = [each.name for each in other.schema.arguments]
                calls[key] += [dict(zip(names, each, strict=True)) for each in known]
        return calls[_stem(operator)] or calls[operator.entry.family]

    def drive(self, operator, count):
        """Look for a right call if none is known. Then change right calls; those that still succeed join them."""
        draw, counts = random.Random(f"{self.seed} {operator.name}"), collections.Counter()
        right, accepted = list(self.known.get(operator.name, ())), []
        guessed = iter(()) if right else guesses(operator, self.relatives(operator))
        for _ in range(20 * count):
            if counts.total() >= count:
                break
            if not right:
                arguments = next(guessed)
            elif draw.random() < 0.04:
                arguments = tuple([drawn(each.type, draw) for each in operator.schema.arguments])
            else:
                base = draw.choice(accepted if accepted and draw.random() < 0.25 else right)
                arguments = mutated(operator.schema, base, draw)
            on_tape = bool(right) and not operator.schema.is_out and draw.random() < 0.25
            if self.call(operator, arguments, on_tape, counts) == "result":
                (accepted if right else right).append(arguments)
        if right:
            self.known.setdefault(operator.name, right)
        say(operator=operator.name, counts=counts)


def _stem(operator):
    return re.sub(r"^_*(linalg_|special_|native_)?|(_backward|_forward|_copy)?_*$", "", operator.entry.name)


def _weight(operator):
    weight = 1 if operator.entry.family in _ALIKE else min(3 + 2 * len(operator.schema.arguments), 24)
    return weight / 2 if operator.schema.is_out and weight > 1 else weight


def run(operators, calls, known, seed, device):
    """After a crash, the next child begins with the next operator."""
    note, first, total = mmap.mmap(-1, 4096), 0, sum(map(_weight, operators))
    while first < len(operators):
        if not (child := os.fork()):
            try:
                _set_caps()
                driver, sys.stdout = Driver(known, seed, device, note), io.StringIO()
                for position in range(first, len(operators)):
                    note[:8] = position.to_bytes(8)
                    driver.drive(operators[position], -int(-calls * _weight(operators[position]) // total))
                os._exit(0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        if not (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])):
            return
        problem = "hang" if code == -signal.SIGPROF else "crash"
        say(problem=problem, call=note[8:].partition(b"\0")[0].decode(errors="replace"), error=f"status {code}")
        first = int.from_bytes(note[:8]) + 1


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--device", choices=_SWAPS, default="cpu")
    parser.add_argument("--operators", default="", help="a pattern for FAMILY/NAME.OVERLOAD")
    parser.add_argument("--cases", default="", help="a pattern for the table's cases whose calls are changed")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = [case for case in load_cases() if re.search(options.cases, case.name)]
    # The `jittensor::` operators are steps of the others, and `ops` does not offer them.
    operators = [each for each in table.all_operators() if "::" not in each.name]
    operators = [each for each in operators if re.search(options.operators, f"{each.entry.family}/{each.name}")]
    run(operators, options.calls, calls_in_table(cases), options.seed, options.device)


if __name__ == "__main__":
    main()
