"""From the `config.yaml` of an earlier format to that of the current one. The file stays as it is."""

import ast
import re
from typing import Any

from jaxmarl.storage.values import encoded


def migrated(stored: dict[str, Any], provenance: dict[str, Any]) -> dict[str, Any]:
    algo = stored["algo"]
    if "matmul_precision" not in algo:  # format 1 left it to JAX
        device = provenance.get("device", "cpu")
        algo["matmul_precision"] = (
            "float32" if device == "cpu" else "bfloat16" if "TPU" in device else "tensorfloat32"
        )
    for key in algo.keys() & {"agent", "mixer", "critic", *provenance.get("identity", ())}:
        if call := re.fullmatch(r"([\w.<>]+)\((.*)\)", str(algo[key]), re.DOTALL):
            algo |= {key: call[1]} | {f"{key}.{name}": value for name, value in _fields(call[2]).items()}
    return stored


def _fields(text: str) -> dict[str, Any]:
    """Formats 1 and 2 wrote a module as `path.Class(field=repr, ...)`."""
    fields, field = {}, ""
    for piece in re.split(r"(, (?=\w+=))", text):
        field += piece
        bare = re.sub(r"'[^']*'|\"[^\"]*\"", "", field)
        is_closed = sum(map(bare.count, "([{")) == sum(map(bare.count, ")]}")) and not {"'", '"'} & set(bare)
        if is_closed and "=" in field:
            (name, _, value), field = field.removeprefix(", ").partition("="), ""
            try:
                fields[name] = encoded(ast.literal_eval(value))
            except (SyntaxError, ValueError):
                fields[name] = {"$unknown": [value]}
    return fields
