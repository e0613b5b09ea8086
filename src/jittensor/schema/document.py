"""A YAML file as nodes that know their lines, read within fixed limits."""

from __future__ import annotations

from dataclasses import dataclass, field

import yaml

from jittensor.schema.signature import MAX_SIGNATURE_LENGTH, SchemaError

# PyTorch 2.13's file has 0.6 MB and about 28,000 values, and nests 3 deep.
MAX_FILE_BYTES = 8 * 2**20
MAX_VALUES = 300_000
MAX_DEPTH = 16
MAX_SCALAR_LENGTH = MAX_SIGNATURE_LENGTH


@dataclass(slots=True)
class _Extent:
    """The size of a value with its aliases expanded."""

    anchor: str | None = None
    values: int = 1
    characters: int = 0
    depth: int = 0
    is_mapping: bool = False
    children: int = 0
    keys: set[str] = field(default_factory=set)


class Document:
    """One YAML file. Every fault in it is a `SchemaError` that starts with `FILE:LINE: `.

    A repeated key is a fault if `unique_keys` is set, and otherwise overrides the earlier one, as it does for
    PyTorch. A repeated `func` always is one: it is an entry that lost its dash.
    """

    def __init__(self, file: str, *, unique_keys: bool) -> None:
        self.file = file
        self._unique_keys = unique_keys
        self._constructor = yaml.constructor.SafeConstructor()
        text = self._read_text()
        self._lines = text.splitlines()
        self._comments: dict[int, str] = {}
        try:
            # libyaml builds nodes recursively, so the limits are checked first, on its flat stream of events.
            self._check_events(text)
            self.root: yaml.Node | None = yaml.compose(text, yaml.CSafeLoader)
        except yaml.MarkedYAMLError as error:
            raise self._yaml_error(error) from None
        except yaml.reader.ReaderError as error:
            raise self.error(text.encode().count(b"\n", 0, error.position) + 1, str(error.reason)) from None

    def error(self, where: yaml.Node | yaml.Event | int, message: str) -> SchemaError:
        return SchemaError(f"{self.file}:{where if isinstance(where, int) else line_of(where)}: {message}")

    def items(self, node: yaml.Node, what: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """The key and value nodes of a mapping by the key's text, with `<<` merges applied."""
        if not isinstance(node, yaml.MappingNode):
            raise self.error(node, f"{what} must be a mapping")
        try:
            self._constructor.flatten_mapping(node)
        except yaml.MarkedYAMLError as error:
            raise self._yaml_error(error) from None
        return {self.text(key, f"a key of {what}"): (key, value) for key, value in node.value}

    def text(self, node: yaml.Node, what: str) -> str:
        if not isinstance(node, yaml.ScalarNode) or is_null(node) or not node.value.strip():
            raise self.error(node, f"{what} must be a non-empty string")
        return node.value.strip()

    def data(self, node: yaml.Node, what: str) -> object:
        """A node as plain Python values."""
        try:
            return self._constructor.construct_document(node)
        except yaml.MarkedYAMLError as error:
            raise self._yaml_error(error) from None
        except (ValueError, LookupError, AttributeError, OverflowError) as error:  # as from `2024-13-45` or `!!int x`
            raise self.error(node, f"{what} has a malformed value: {error}") from None

    def comment_above(self, entry: yaml.Node) -> str:
        """The `#` lines directly above an item of the top-level list."""
        if (line := line_of(entry)) not in self._comments:  # any number of entries may share a line
            self._comments[line] = self._comment_before(line - 1)
        return self._comments[line]

    def _comment_before(self, index: int) -> str:
        assert self.root is not None
        if index and self._lines[index - 1].strip() == "-":
            index -= 1
        comment = []
        while index:
            index -= 1
            indent, hash_sign, text = self._lines[index].partition("#")
            # A comment indented further than the dash is the tail of the entry before.
            if not hash_sign or indent.strip() or len(indent) > self.root.start_mark.column:
                break
            comment.append(text.removeprefix(" ").rstrip())
        return "\n".join(reversed(comment))

    def _read_text(self) -> str:
        with open(self.file, "rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise self.error(1, f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB")
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise self.error(error.object.count(b"\n", 0, error.start) + 1, "the file is not UTF-8 text") from None

    def _yaml_error(self, error: yaml.MarkedYAMLError) -> SchemaError:
        message = ", ".join(filter(None, (error.context, error.problem)))
        return self.error(error.problem_mark.line + 1 if error.problem_mark else 1, f"invalid YAML: {message}")

    def _check_events(self, text: str) -> None:
        anchors: dict[str | None, _Extent] = {}
        stack = [_Extent()]
        for event in yaml.parse(text, yaml.CSafeLoader):
            if isinstance(event, yaml.ScalarEvent):
                if len(event.value) > MAX_SCALAR_LENGTH:
                    raise self.error(event, f"a value is longer than {MAX_SCALAR_LENGTH:,} characters")
                self._check_key(event, stack[-1])
                extent = _Extent(event.anchor, characters=len(event.value))
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append(_Extent(event.anchor, depth=1, is_mapping=isinstance(event, yaml.MappingStartEvent)))
                self._check_depth(event, len(stack) - 1)
                continue
            elif isinstance(event, yaml.CollectionEndEvent):
                extent = stack.pop()
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise self.error(event, f"alias *{event.anchor} is undefined or refers to itself")
                extent = anchors[event.anchor]
                self._check_depth(event, len(stack) - 1 + extent.depth)
            else:
                continue
            anchors[extent.anchor] = extent
            parent = stack[-1]
            parent.children += 1
            parent.values += extent.values
            parent.characters += extent.characters
            parent.depth = max(parent.depth, extent.depth + 1)
            if parent.values > MAX_VALUES or parent.characters > MAX_FILE_BYTES:
                limits = f"{MAX_VALUES:,} values or {MAX_FILE_BYTES // 2**20} MiB"
                raise self.error(event, f"the file holds more than {limits}, with its aliases expanded")

    def _check_depth(self, event: yaml.Event, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.error(event, f"values nest more than {MAX_DEPTH} deep")

    def _check_key(self, event: yaml.ScalarEvent, parent: _Extent) -> None:
        if parent.is_mapping and parent.children % 2 == 0:
            if event.value in parent.keys and (self._unique_keys or event.value == "func"):
                raise self.error(event, f"duplicate key {event.value!r}")
            parent.keys.add(event.value)


def line_of(item: yaml.Node | yaml.Event) -> int:
    return item.start_mark.line + 1 if item.start_mark else 1


def is_null(node: yaml.Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null"
