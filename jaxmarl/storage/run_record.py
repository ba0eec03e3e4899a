"""What a report needs of a run, whether the run lies in a folder or only in memory."""

from typing import Any, NamedTuple

from jaxmarl.storage.identity import Identity
from jaxmarl.storage.metrics import Row


class RunRecord(NamedTuple):
    source: str  # the folder, or a description for the report's notes
    stored: dict[str, Any]  # as in `config.yaml`
    provenance: dict[str, Any]  # as in `run.json`
    identity: Identity
    rows: list[Row]
    began_in_format_1: bool = False
