"""Hears of each Python function that a traced call enters, and watches what that function can read."""

from __future__ import annotations

import builtins
import enum
import functools
import os
import sys
from types import CodeType, FrameType, ModuleType
from typing import Any, Self

from jittensor.autograd import engine, tensor_methods
from jittensor.compiler._errors import PACKAGE_FOLDER
from jittensor.compiler._reads import reads_of
from jittensor.compiler._recorder import Recorder
from jittensor.compiler._state import State
from jittensor.core.random import Generator
from jittensor.core.tensor import Tensor
from jittensor.kernels.views.direct import restride
from jittensor.library._registry import replays_depend_on
from jittensor.optim.optimizer import Optimizer


class Kind(enum.Enum):
    USERS = enum.auto()
    LIBRARY = enum.auto()  # our layers, which read users' objects
    INTERNAL = enum.auto()
    STANDARD = enum.auto()  # it is of its caller's kind
    MUTED = enum.auto()  # and so is all that it calls


_LIBRARY = tuple([PACKAGE_FOLDER + name + os.sep for name in ("nn", "distributions", "func", "quantization", "utils")])
_OUR_WRAPPERS = ("compiler/_module.py", "amp/autocast_mode.py", "autograd/grad_mode.py", "autograd/function.py")
_STANDARD = os.path.dirname(os.__file__) + os.sep
# The modules whose builtins give another answer at each call, or act on the world.
_IMPURE_MODULES = {"time", "posix", "nt", "io", "_io", "_random", "_socket", "select", "_queue", "_contextvars"}
_IMPURE_NAMES = {
    "print",
    "input",
    "now",
    "utcnow",
    "today",
    "start_new_thread",
    "start_joinable_thread",
    "eval",
    "exec",
    "globals",
}
_PURE_NAMES = {"fspath", "_path_normpath"}
_SEEDING = {each.__code__ for each in (Generator.manual_seed, Generator.set_state, Generator.get_state)}
_USES_OFFSET = {Tensor.storage_offset.__code__, restride.__code__}


@functools.lru_cache(maxsize=4096)
def _kind_of(file: str) -> Kind:
    if file.startswith(("<frozen importlib", _STANDARD + "warnings", _STANDARD + "_py_warnings")):
        return Kind.MUTED
    if file.startswith(_LIBRARY) or (file.startswith(PACKAGE_FOLDER) and file.endswith(_OUR_WRAPPERS)):
        return Kind.LIBRARY
    if file.startswith((PACKAGE_FOLDER, "<jittensor>")):
        return Kind.INTERNAL
    is_standard = file.startswith(("<frozen", _STANDARD)) and "-packages" not in file
    return Kind.STANDARD if is_standard else Kind.USERS


def _impurity(builtin: Any) -> str | None:
    name, owner = builtin.__name__, getattr(builtin, "__self__", None)
    module = owner.__name__ if isinstance(owner, ModuleType) else None
    modules = {module} if module else {each.__module__ for each in type(owner).__mro__}
    if name in _IMPURE_NAMES or (name not in _PURE_NAMES and not modules.isdisjoint(_IMPURE_MODULES)):
        return "draws from Python's generator" if "_random" in modules else f"calls {builtin.__qualname__}"
    return None


class Watch:
    """Use one in a `with` block, inside the recorder's."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.state = recorder, State(recorder.is_new)
        self.runs_backward = self.reads_grads = False
        # The storages whose tensors' offsets the call may depend on.
        self.pinned: set[int] = set()
        self._stack: list[tuple[CodeType | None, Kind]] = [(None, Kind.INTERNAL)]
        self._globals: set[int] = set()

    def __enter__(self) -> Self:
        sys.setprofile(self._hear)
        return self

    def __exit__(self, *exception: object) -> None:
        sys.setprofile(None)

    def _hear(self, frame: FrameType, event: str, argument: Any) -> None:
        stack = self._stack
        if event == "call":
            self._enter(frame)
        elif event == "return":
            # Frames that began or ended while the recorder had paused this hook come unpaired.
            while len(stack) > 1 and any(code is frame.f_code for code, _ in stack[-8:]):
                if stack.pop()[0] is frame.f_code:
                    break
            if stack[-1][1] in (Kind.USERS, Kind.LIBRARY) and (code := stack[-1][0]):
                self.state.explore([argument], reads_of(code).of_results, reads_of(code).is_reflective)
        elif event == "c_call" and stack[-1][1] is Kind.USERS and (impurity := _impurity(argument)):
            self.recorder.give_up(f"it {impurity}, which a replay would not")
        if self.recorder.reason is not None:
            sys.setprofile(None)

    def _enter(self, frame: FrameType) -> None:
        code, outer = frame.f_code, self._stack[-1][1]
        kind = _kind_of(code.co_filename)
        kind = outer if kind is Kind.STANDARD or outer is Kind.MUTED else kind
        self._stack.append((code, kind))
        if kind is Kind.USERS or kind is Kind.LIBRARY:
            self._watch_reads(frame, kind)
        elif kind is Kind.INTERNAL:
            self._note_internal(frame, code)

    def _note_internal(self, frame: FrameType, code: CodeType) -> None:
        if code is engine._walk.__code__:
            self.runs_backward = self.reads_grads = True
        elif code in _USES_OFFSET:
            self.pinned.add(id(frame.f_locals["self"]._storage))
        elif code is tensor_methods._hooks_of.__code__ and not self.recorder.is_new(frame.f_locals["tensor"]):
            self.recorder.give_up("it registers a hook on a tensor from outside")
        elif code is replays_depend_on.__code__:
            name, holds = frame.f_locals["name"], frame.f_locals["holds"]
            if owner := self.state.add_root(f"whether {name} is current", holds):
                self.state.slot(owner, "", lambda test, _: test(), holds)
        elif code in _SEEDING:
            self.recorder.give_up("it reads or sets the state of a generator")
        elif code is Optimizer.zero_grad.__code__:
            # Not the groups' options: the learning rate may change without a new trace.
            self.reads_grads, state = True, self.state
            for groups in state.attribute(frame.f_locals["self"], "param_groups")[:1]:
                for group in state.items_of(groups):
                    state.explore([state.entry(group, "['params']", "params")], frozenset())

    def _watch_reads(self, frame: FrameType, kind: Kind) -> None:
        code, scope, state = frame.f_code, frame.f_globals, self.state
        reads, variables = reads_of(code), frame.f_locals
        names, is_reflective = reads.loose, reads.is_reflective
        if is_reflective:
            names |= {each for each in variables.values() if type(each) is str and each.isidentifier()}
        self.reads_grads = self.reads_grads or "grad" in code.co_names or "_grad" in code.co_names
        if id(scope) not in self._globals:
            self._globals.add(id(scope))
            state.add_root("", scope)
        if code.co_argcount:  # Python finds special methods without their names
            state.attribute(variables.get(code.co_varnames[0]), code.co_name)
        for is_global, name, attributes in reads.chains:
            if not is_global:
                state.follow(variables.get(name), attributes, names, is_reflective)
            elif kind is Kind.USERS and (
                name in scope or not hasattr(builtins, name) or scope.get("__name__") == "__main__"
            ):
                state.follow(state.entry(scope, name, name), attributes, names, is_reflective)
            elif type(scope.get(name)) in (dict, list):  # such as the hooks on all modules
                state.follow(state.entry(scope, name, name), attributes, names, False)
        if kind is Kind.USERS:
            for name in reads.imports & sys.modules.keys():
                state.add_root(name, sys.modules[name])
                state.explore([sys.modules[name]], reads.of_results)
