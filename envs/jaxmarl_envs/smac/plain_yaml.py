"""A user's YAML 1.2, with limits on how far it may unfold."""

from typing import Any

from ruamel.yaml import YAML, Node, SafeConstructor, ScalarNode, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError

from jaxmarl_common.conversion import read_float
from jaxmarl_common.errors import InputError, require

_MOST_VALUES, _LONGEST_VALUE, _DEEPEST = 20_000, 200, 20


def read_yaml(content: bytes) -> Any:
    reader = YAML(typ="safe", pure=True)
    reader.Constructor, reader.max_depth = _Constructor, _DEEPEST
    try:
        return reader.load(content)
    except MaxDepthExceededError:
        raise InputError("it is nested too deeply") from None
    except Exception as error:  # besides its own errors, it lets out those of `int` and the like
        raise InputError(str(error)) from None


class _Constructor(SafeConstructor):
    def construct_document(self, node: Node) -> Any:
        waiting, count = [node], 0
        while waiting:  # an alias counts each time that it is used
            inner, count = waiting.pop(), count + 1
            require(count + len(waiting) <= _MOST_VALUES, f"it unfolds to more than {_MOST_VALUES:,} values")
            if isinstance(inner, ScalarNode):
                line = inner.start_mark.line + 1
                require(len(inner.value) <= _LONGEST_VALUE, f"a value on line {line} is too long")
            elif isinstance(inner, SequenceNode):
                waiting += inner.value
            else:
                waiting += [part for pair in inner.value for part in pair]
        return super().construct_document(node)


def _text(constructor: _Constructor, node: ScalarNode) -> str | bool:
    """Scenario files may write true and false as YAML 1.1 does."""
    words = {"yes": True, "on": True, "no": False, "off": False}
    return node.value if node.style else words.get(node.value.lower(), node.value)


def _integer(constructor: _Constructor, node: ScalarNode) -> int:
    """A leading zero never means octal, whichever version of YAML the file declares."""
    digits = node.value.lstrip("+-").replace("_", "")
    return int(node.value.replace("_", "")) if digits.isdigit() else constructor.construct_yaml_int(node)


def _number(constructor: _Constructor, node: ScalarNode) -> float:
    return read_float(node.value) if node.value[-1].isdigit() else constructor.construct_yaml_float(node)


for _kind, _read in {"str": _text, "timestamp": _text, "int": _integer, "float": _number}.items():
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_kind}", _read)
