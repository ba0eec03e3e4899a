"""A unit as a row of bytes, which Java writes. Shapes: U rows."""

from typing import Any, NamedTuple

REACH = 3  # of the longest weapon
SPAN = 2 * REACH + 1
IDLE, WAIT, MOVE, HARVEST, RETURN, ATTACK, PRODUCE = range(7)


class Columns(NamedTuple):
    """All are int[U]. An empty slot is all zeros."""

    type: Any  # the engine's id plus one
    x: Any  # east
    y: Any  # south
    hit_points: Any
    load: Any  # carried, or left in a resource
    order: Any  # from IDLE to ATTACK, or PRODUCE plus the product's id less one
    aim: Any  # the cell on which the order acts, as an index into the SPAN x SPAN square around the unit
    cycles_left: Any

    @property
    def aim_offset(self) -> tuple[Any, Any]:
        present = self.type > 0
        return (self.aim % SPAN - REACH) * present, (self.aim // SPAN - REACH) * present


COLUMNS = len(Columns._fields)
