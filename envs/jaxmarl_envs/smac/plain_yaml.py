"""YAML as people mean it: decimal numbers, no dates, no repeated key, and nothing that unfolds endlessly."""

import re
from collections.abc import Hashable
from typing import Any

import yaml

from jaxmarl_envs.errors import InputError, read_float, require

_MOST_VALUES = 20_000
_LONGEST_VALUE = 200
_DEEPEST = 20
_TAG = "tag:yaml.org,2002:"
_INTEGER = re.compile(r"[-+]?[0-9][0-9_]*$|0x[0-9a-fA-F]+$")
_FLOAT = re.compile(r"[-+]?([0-9][0-9_]*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$")


def read_yaml(content: bytes) -> Any:
    try:
        return yaml.load(content, _Loader)
    except InputError:
        raise
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    except Exception as error:  # besides its own errors, PyYAML lets out those of `int` and the like
        raise InputError(str(error)) from None


class _Loader(yaml.SafeLoader):
    def resolve(self, kind: type[yaml.Node], value: Any, implicit: Any) -> str:
        """YAML 1.1 would read 010 as 8, 1:30 as 90, 1e3 as text and 2024-01-01 as a date."""
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        if kind is not yaml.ScalarNode or not implicit[0]:
            return tag
        if _INTEGER.match(value):
            return f"{_TAG}int"
        if _FLOAT.match(value):
            return f"{_TAG}float"
        is_misread = tag in (f"{_TAG}int", f"{_TAG}timestamp") or (tag == f"{_TAG}float" and ":" in value)
        return f"{_TAG}str" if is_misread else tag

    def fetch_flow_collection_start(self, token: Any) -> None:
        require(self.flow_level < _DEEPEST, "it is nested too deeply")  # the time to scan grows as the square
        super().fetch_flow_collection_start(token)  # type: ignore[no-untyped-call]

    def construct_document(self, node: yaml.Node) -> Any:
        waiting, count = [node], 0
        while waiting:  # an alias counts each time that it is used
            inner, count = waiting.pop(), count + 1
            require(count + len(waiting) <= _MOST_VALUES, f"it unfolds to more than {_MOST_VALUES:,} values")
            if isinstance(inner, yaml.ScalarNode):
                require(
                    len(inner.value) <= _LONGEST_VALUE,
                    f"a value on line {inner.start_mark.line + 1} is too long",
                )
            else:
                waiting += (
                    inner.value
                    if isinstance(inner, yaml.SequenceNode)
                    else [x for pair in inner.value for x in pair]
                )
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = set[str]()
        for key in (key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            require(key not in keys, f"field {key!r} is given twice")
            keys.add(key)
        return super().construct_mapping(node, deep)

    def _integer(self, node: yaml.ScalarNode) -> int:
        return int(node.value.replace("_", ""), 16 if node.value.startswith("0x") else 10)

    def _float(self, node: yaml.ScalarNode) -> float:
        return read_float(node.value) if _FLOAT.match(node.value) else self.construct_yaml_float(node)


_Loader.add_constructor(f"{_TAG}int", _Loader._integer)
_Loader.add_constructor(f"{_TAG}float", _Loader._float)
