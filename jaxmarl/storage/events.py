"""TensorBoard's event files. tensorboardX's own writer keeps two threads and three descriptors for each."""

import struct
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from jaxmarl_common.errors import require_extra

_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")


def append_scalars(file: Path, step: int, numbers: Mapping[str, float]) -> None:
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c
    from tensorboardX.summary import scalar

    event = Event(wall_time=time.time(), step=step)
    for name, value in numbers.items():
        event.summary.MergeFrom(scalar(name, value))
    with open(file, "ab") as stream:
        first = [] if stream.tell() else [Event(wall_time=event.wall_time, file_version="brain.Event:2")]
        for record in (each.SerializeToString() for each in (*first, event)):
            for part in (_LENGTH.pack(len(record)), record):
                stream.write(part + _CHECKSUM.pack(masked_crc32c(part)))


def read_scalars(file: Path) -> Iterator[tuple[str, int, float]]:
    """Each tag with a step and its value. It leaves out a last record that a killed run did not finish."""
    require_extra("tensorboard", "tensorboardX")
    from google.protobuf.message import DecodeError
    from tensorboardX.proto.event_pb2 import Event

    content, place = file.read_bytes(), 0
    while (start := place + _LENGTH.size + _CHECKSUM.size) <= len(content):
        end = start + _LENGTH.unpack_from(content, place)[0]
        if (place := end + _CHECKSUM.size) > len(content):
            return
        try:
            event = Event.FromString(content[start:end])
        except DecodeError as error:
            raise ValueError(f"{file}: {error}") from None
        for value in event.summary.value:
            if value.HasField("simple_value"):
                yield value.tag, event.step, value.simple_value
