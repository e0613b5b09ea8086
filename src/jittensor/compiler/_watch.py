"""Hears of each Python function that a traced call enters, and watches what that function can read."""

from __future__ import annotations

import builtins
import enum
import functools
import gc
import os
import re
import sys
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from jittensor.autograd import engine, tensor_methods
from jittensor.autograd.nodes import Node
from jittensor.compiler._errors import LIBRARY, PACKAGE_FOLDER, STANDARD_FOLDER, is_standard
from jittensor.compiler._reads import Chain, Reads, reads_of
from jittensor.compiler._recorder import Recorder
from jittensor.compiler._state import State
from jittensor.core.random import Generator
from jittensor.core.tensor import Tensor
from jittensor.kernels.views.direct import restride
from jittensor.library._registry import replays_depend_on
from jittensor.nn.modules import _global_hooks, _hooks
from jittensor.nn.modules._registry import Registry
from jittensor.nn.modules.module import _REGISTRIES, Module
from jittensor.optim.optimizer import Optimizer


class Kind(enum.Enum):
    USERS = enum.auto()
    LIBRARY = enum.auto()  # our layers, which read users' objects
    INTERNAL = enum.auto()
    STANDARD = enum.auto()  # it is of its caller's kind
    MUTED = enum.auto()  # and so is all that it calls


_OUR_WRAPPERS = ("compiler/_module.py", "amp/autocast_mode.py", "autograd/grad_mode.py", "autograd/function.py")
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
# Our own functions that act on the world, and may do so without touching a tensor that the trace knows.
_IMPURE_FOLDERS = (PACKAGE_FOLDER + "serialization" + os.sep, PACKAGE_FOLDER + "distributed" + os.sep)
_IMPURE_FUNCTIONS = re.compile(r"(load|save)(_safetensors)?|\w*barrier|\w+_object(_list)?")
_PURE_NAMES = {"fspath", "_path_normpath"}
_SEEDING = {each.__code__ for each in (Generator.manual_seed, Generator.set_state, Generator.get_state)}
# Their bytecode would have all of a module's attributes watched, or all of an optimizer's options.
_WATCHED_BY_HAND = {
    each.__code__
    for each in (Module.__getattr__, Module.__setattr__, Registry.__setitem__, _hooks._hooks, Optimizer.zero_grad)
}
# `parameters()` and the like take only the registries from each module's `__dict__`.
_READS_OF_MEMBERS = Reads(
    frozenset([Chain(False, "self", ("named_modules",)), Chain(False, "self", ())]),
    frozenset(_REGISTRIES), frozenset(_REGISTRIES), frozenset(), False,
)  # fmt: skip
_USES_OFFSET = {Tensor.storage_offset.__code__, restride.__code__}


@functools.lru_cache(maxsize=4096)
def _kind_of(file: str) -> Kind:
    if file.startswith(("<frozen importlib", STANDARD_FOLDER + "warnings", STANDARD_FOLDER + "_py_warnings")):
        return Kind.MUTED
    if file.startswith(LIBRARY) or (file.startswith(PACKAGE_FOLDER) and file.endswith(_OUR_WRAPPERS)):
        return Kind.LIBRARY
    if file.startswith((PACKAGE_FOLDER, "<jittensor>")):
        return Kind.INTERNAL
    return Kind.STANDARD if is_standard(file) else Kind.USERS


def _reads_of(code: CodeType) -> Reads:
    return _READS_OF_MEMBERS if code is Module._members.__code__ else reads_of(code)


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _impurity(builtin: Any) -> str | None:
    name, owner = builtin.__name__, getattr(builtin, "__self__", None)
    module = owner.__name__ if isinstance(owner, ModuleType) else None
    modules = {module} if module else {each.__module__ for each in type(owner).__mro__}
    if name in _IMPURE_NAMES or (name not in _PURE_NAMES and not modules.isdisjoint(_IMPURE_MODULES)):
        return "draws from Python's generator" if "_random" in modules else f"calls {builtin.__qualname__}"
    return None


class Watch:
    """Use it inside the recorder's `with` block. `start` is an order on the tape from before the call."""

    def __init__(self, recorder: Recorder, start: int) -> None:
        self.recorder, self.state, self.start = recorder, State(recorder.is_new), start
        self.reads_grads, recorder.keep = False, self._keep
        # The nodes that its backward passes came to, and the identities of the objects that it made.
        self.walked: set[Node] = set()
        self.made: set[int] = set()
        # The storages whose tensors' offsets the call may depend on.
        self.pinned: set[int] = set()
        self._stack: list[tuple[CodeType | None, Kind]] = [(None, Kind.INTERNAL)]
        self._globals: set[int] = set()
        self._entered: set[CodeType] = set()

    def call(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        hook = self._hear
        try:
            sys.setprofile(hook)
            result = function(*args, **kwargs)
            is_whole = sys.getprofile() is hook
        finally:
            sys.setprofile(None)
        if not is_whole:
            self.recorder.give_up("Python's profiling hook was taken away during the trace")
        return result

    def _keep(self, value: Any) -> None:
        self.state.add_root("a constant result", value)
        self.state.explore([value], frozenset())

    def _hear(self, frame: FrameType, event: str, argument: Any) -> None:
        try:
            if event == "call":
                self._enter(frame)
            elif event == "return":
                self._leave(frame, argument)
            elif event == "c_call" and self._stack[-1][1] is Kind.USERS and (impurity := _impurity(argument)):
                self.recorder.give_up(f"it {impurity}, which a replay would not")
        except Exception as error:  # an odd object must not break the call
            self.recorder.give_up(f"what {frame.f_code.co_name} reads cannot be watched ({error!r})")
        if self.recorder.reason is not None:
            sys.setprofile(None)

    def _leave(self, frame: FrameType, result: Any) -> None:
        stack, left = self._stack, frame.f_code
        # Frames that began or ended while the recorder had paused this hook come unpaired.
        while len(stack) > 1 and (stack[-1][0] is left or any(code is left for code, _ in stack[-8:])):
            if stack.pop()[0] is left:
                break
        code, kind = stack[-1]
        if code and (kind is Kind.USERS or kind is Kind.LIBRARY):
            given = [result]
            if _kind_of(left.co_filename) is Kind.USERS:  # it may have put something in a new object or a container
                arguments = map(frame.f_locals.get, left.co_varnames[: left.co_argcount])
                given += [each for each in arguments if id(each) in self.made or type(each) in (list, dict)]
            self.state.explore(given, _reads_of(code).of_results, _reads_of(code).is_reflective)

    def _enter(self, frame: FrameType) -> None:
        code, outer = frame.f_code, self._stack[-1][1]
        kind = _kind_of(code.co_filename)
        kind = outer if kind is Kind.STANDARD or outer is Kind.MUTED else kind
        kind = Kind.INTERNAL if code in _WATCHED_BY_HAND and kind is Kind.LIBRARY else kind
        self._stack.append((code, kind))
        if kind is Kind.USERS or kind is Kind.LIBRARY:
            self._watch_reads(frame, kind)
        elif kind is Kind.INTERNAL:
            self._note_internal(frame, code)

    def _note_internal(self, frame: FrameType, code: CodeType) -> None:
        if code is engine._walk.__code__:
            self._note_walk(frame.f_locals["pending"], frame.f_locals["live"])
        elif code is Module.__setattr__.__code__:
            self.state.attribute(frame.f_locals["self"], frame.f_locals["name"])
        elif code is Registry.__setitem__.__code__:
            registry, name = frame.f_locals["self"], frame.f_locals["name"]
            self.state.attribute(owner := registry._owner(), name)
            for kind in _REGISTRIES:
                self.state.attribute(owner, kind)
            self.state.items_of(registry)
        elif code is Module.__getattr__.__code__:
            for kind in _REGISTRIES:
                self.state.follow(frame.f_locals["self"], [kind], frozenset(), False)
        elif code is _hooks._hooks.__code__:
            self._stack[-1] = code, Kind.MUTED
            self.state.add_root("the hooks on all modules", _global_hooks.tables)
            self.state.explore([_global_hooks.tables], frozenset())
            for table in _global_hooks.CALL_TABLES:
                self.state.follow(frame.f_locals["module"], [table], frozenset(), False)
        elif code in _USES_OFFSET:
            self.pinned.add(id(frame.f_locals["self"]._storage))
        elif code is tensor_methods._hooks_of.__code__ and not self.recorder.is_new(frame.f_locals["tensor"]):
            self.recorder.give_up("it registers a hook on a tensor from outside")
        elif code is replays_depend_on.__code__:
            name, holds = frame.f_locals["name"], frame.f_locals["holds"]
            if test := self.state.add_root(f"whether {name} is current", holds):
                self.state.slot(test, "", lambda function, _: function(), holds)
        elif code.co_filename.startswith(_IMPURE_FOLDERS) and _IMPURE_FUNCTIONS.fullmatch(code.co_name):
            self.recorder.give_up(f"it calls {code.co_name}, which a replay would not")
        elif code in _SEEDING:
            self.recorder.give_up("it reads or sets the state of a generator")
        elif code is Optimizer.zero_grad.__code__:
            # Not the groups' options: the learning rate may change without a new trace.
            self.reads_grads, state = True, self.state
            for groups in state.attribute(frame.f_locals["self"], "param_groups")[:1]:
                for group in state.items_of(groups):
                    state.explore([state.entry(group, "['params']", "params")], frozenset())

    def _note_walk(self, roots: dict[Node, Any], live: dict[Node, Any] | None) -> None:
        self.reads_grads, found, pending = True, set(roots), list(roots)
        for node in pending:
            edges = () if node.order > self.start else node.edges if live is None else live.get(node, ())
            pending += (new := {each for each in edges if each is not None and each not in found})
            found |= new
        self.walked |= found

    def _find_closure(self, code: CodeType) -> None:
        """A frame does not tell its function, whose variables must be watched even if nothing known leads to it."""
        self._entered.add(code)
        codes = self.state.codes
        if set(code.co_freevars) - {"__class__"} and code not in codes and _kind_of(code.co_filename) is Kind.USERS:
            for each in gc.get_referrers(code):
                if type(each) is FunctionType:
                    self.state.add_root(code.co_qualname, each)
        codes.update([each for each in code.co_consts if type(each) is CodeType])

    def _watch_reads(self, frame: FrameType, kind: Kind) -> None:
        code, scope, state = frame.f_code, frame.f_globals, self.state
        reads, variables = _reads_of(code), frame.f_locals
        names, is_reflective = reads.loose, reads.is_reflective
        if is_reflective:
            names |= {each for each in variables.values() if type(each) is str and each.isidentifier()}
        self.reads_grads = self.reads_grads or not {"grad", "_grad"}.isdisjoint((*code.co_names, *reads.of_results))
        if code not in self._entered:
            self._find_closure(code)
        if id(scope) not in self._globals:
            self._globals.add(id(scope))
            state.add_root("", scope)
        if code.co_argcount:  # Python finds special methods without their names
            first = variables.get(code.co_varnames[0])
            if code.co_name == "__init__" and state.see(first):
                self.made.add(id(first))
            elif _is_special(code.co_name):
                state.attribute(type(first), code.co_name)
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
            parts = (scope.get("__package__") or "").split(".") if reads.imports else []
            packages = [".".join(parts[:count]) for count in range(len(parts) + 1)]  # an import may be relative
            for name in {f"{a}.{b}".strip(".") for a in packages for b in reads.imports} & sys.modules.keys():
                state.add_root(name, sys.modules[name])
                state.explore([sys.modules[name]], reads.of_results)
