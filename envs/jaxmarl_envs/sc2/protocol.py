"""Makes pysc2 importable beside a current protobuf.

`s2clientprotocol` ships modules from a compiler so old that protobuf refuses to run them. Each holds its
schema as a literal, from which the module is built here as current generated code builds it.
"""

import ast
import importlib
import importlib.resources
import sys
import types


def load_messages() -> None:
    """Call it before importing pysc2 or `s2clientprotocol`'s modules."""
    try:
        importlib.import_module("s2clientprotocol.sc2api_pb2")
    except TypeError:
        _rebuild("s2clientprotocol/sc2api.proto")


def _rebuild(schema_name: str) -> None:
    from google.protobuf import descriptor_pb2, descriptor_pool
    from google.protobuf.internal import builder

    name = schema_name.removesuffix(".proto").replace("/", ".") + "_pb2"
    if name in sys.modules:
        return
    package, short = name.split(".")
    tree = ast.parse((importlib.resources.files(package) / f"{short}.py").read_bytes())
    argument = next(n for n in ast.walk(tree) if isinstance(n, ast.keyword) and n.arg == "serialized_pb")
    schema = next(str(n.value) for n in ast.walk(argument) if isinstance(n, ast.Constant)).encode("latin-1")
    for dependency in descriptor_pb2.FileDescriptorProto.FromString(schema).dependency:
        _rebuild(dependency)
    module, descriptor = types.ModuleType(name), descriptor_pool.Default().AddSerializedFile(schema)
    vars(module)["DESCRIPTOR"] = descriptor
    builder.BuildMessageAndEnumDescriptors(descriptor, vars(module))
    builder.BuildTopDescriptorsAndMessages(descriptor, name, vars(module))
    sys.modules[name] = module
    setattr(sys.modules[package], short, module)
