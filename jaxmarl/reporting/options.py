"""What a user can choose about a report."""

import dataclasses
from collections.abc import Mapping, Sequence

from jaxmarl.reporting.layout import PAGE_WIDTH
from jaxmarl.reporting.smoothing import checked_smoothing
from jaxmarl.reporting.study import Final
from jaxmarl_common.conversion import typed
from jaxmarl_common.errors import require


@dataclasses.dataclass
class Options:
    """The arguments of `jaxmarl.report`, which describes them."""

    maps: Sequence[str] = ()
    until: int | None = None
    metric: str | None = None
    methods: Sequence[str] = ()
    rename: Mapping[str, str] = dataclasses.field(default_factory=dict)
    smooth: int = 1
    width: float = PAGE_WIDTH
    final: Final = "smac"
    against: str | None = None
    baselines: bool = False

    def __post_init__(self) -> None:
        self.maps, self.methods = ([x] if isinstance(x, str) else list(x) for x in (self.maps, self.methods))
        require(self.until is None or self.until > 0, "--until must be positive")
        require(
            isinstance(self.rename, Mapping), f"rename maps old labels to new ones, unlike {self.rename!r}"
        )
        self.final, self.baselines = (
            typed("final", self.final, Final),
            typed("baselines", self.baselines, bool),
        )
        self.smooth = checked_smoothing(self.smooth)
        require(2 <= typed("width", self.width, float) <= 20, f"width is 2 to 20 inches, not {self.width}")
