"""Reading YAML that people wrote, within limits."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from harness.core.errors import UsageError
from harness.core.sources import shown_path

MAX_BYTES = 2**20
MAX_DEPTH = 20
MAX_VALUES = 50_000  # counted with aliases expanded


def read_yaml(path: Path) -> Any:
    return _read(path, lambda content: yaml.load(content, _UniqueKeyLoader))


def read_yaml_nodes(path: Path) -> yaml.Node | None:
    """Parse into nodes, which keep each value's text and line number."""
    return _read(path, lambda content: yaml.compose(content, yaml.CSafeLoader))  # type: ignore[no-any-return]


def _read(path: Path, parse: Callable[[bytes], Any]) -> Any:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    try:
        if len(content) > MAX_BYTES:
            raise ValueError(f"is larger than the limit of {MAX_BYTES:,} bytes; shorten it")
        _check_shape(content)
        return parse(content)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise UsageError(f"{shown_path(path)}{line}: not valid YAML: {problem}") from None
    except yaml.reader.ReaderError as error:
        raise UsageError(
            f"{shown_path(path)}: {error.reason} at position {error.position}; save the file as UTF-8"
        ) from None
    except ValueError as error:
        raise UsageError(f"{shown_path(path)}: {error}") from None
    except (LookupError, AttributeError, TypeError):  # how PyYAML's constructors fail on a wrong tag
        raise UsageError(f"{shown_path(path)}: a value does not fit its !! tag; remove the tag") from None


def _check_shape(content: bytes) -> None:
    """Check depth and size on the parser's events, before anything recurses or expands an alias."""
    values = 0
    anchored: dict[str | None, tuple[int, int]] = {}  # how many values an anchor holds, and how deep
    open_collections: list[tuple[str | None, int]] = []
    deepest: list[int] = [0]
    for event in yaml.parse(content, yaml.CSafeLoader):
        depth = len(open_collections)
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            anchored[event.anchor] = (MAX_VALUES, MAX_DEPTH)  # an alias inside itself is endless
            deepest.append(depth + 1)
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = open_collections.pop()
            reached = deepest.pop()
            anchored[anchor] = (values - values_before, reached - depth + 1)
            deepest[-1] = max(deepest[-1], reached)
        elif isinstance(event, yaml.AliasEvent):
            size, height = anchored.get(event.anchor, (1, 0))
            deepest[-1] = max(deepest[-1], depth + height)
            values += size
        else:
            values += 1
        if deepest[-1] > MAX_DEPTH:
            raise ValueError(f"nests deeper than the limit of {MAX_DEPTH} levels; flatten it")
        if values > MAX_VALUES:
            raise ValueError(f"holds more than the limit of {MAX_VALUES:,} values; shorten it")


class _UniqueKeyLoader(yaml.CSafeLoader):
    """PyYAML lets a repeated key silently replace the first, which would drop a list of cases."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"`{key.value}` appears twice; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)
