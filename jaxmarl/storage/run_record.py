"""What a report needs of a run, whether the run lies in a folder or only in memory."""

from typing import Any, NamedTuple

from jaxmarl.storage.identity import Identity, on_map
from jaxmarl.storage.metrics import Row
from jaxmarl.storage.provenance import map_names, origin_on
from jaxmarl.storage.stored_settings import stored_maps


class RunRecord(NamedTuple):
    source: str  # the folder, or a description for the report's notes
    stored: dict[str, Any]  # as in `config.yaml`
    provenance: dict[str, Any]  # as in `run.json`
    identity: Identity
    rows: list[Row]
    began_in_format_1: bool = False

    def by_map(self) -> list["RunRecord"]:
        """The part of each map, as `origin_on` describes it."""
        names = map_names(self.provenance)
        if len(names) == 1:
            return [self]
        return [
            self._replace(
                stored=self.stored | {"map": stored},
                provenance=origin_on(self.provenance, name),
                identity=self.identity if name == names[0] else on_map(self.identity, name),
                rows=[row for row in self.rows if row["map"] == name],
            )
            for name, stored in zip(names, stored_maps(self.stored), strict=True)
        ]
