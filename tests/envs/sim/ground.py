"""Where a unit that does not fly may stand."""

from scipy.ndimage import binary_dilation

from jaxmarl_envs.sim.walls import bevels


def is_on_ground(terrain, table, strides):
    """On a walkable cell, in the open half of a bevelled one, or on a cliff if it `strides`."""
    cell = table.x.astype(int), table.y.astype(int)
    is_open = terrain.walkable[cell] | (terrain.cliffs[cell] & strides)
    rims = terrain.cliffs & binary_dilation(terrain.ramps)
    for start, end in bevels(terrain.walkable, rims, terrain.ramps):
        (x, y), (along_x, along_y) = (start + end) / 2, end - start
        is_in_cell = (cell[0] == int(x)) & (cell[1] == int(y))
        is_open = is_open | (is_in_cell & ((table.y - y) * along_x > (table.x - x) * along_y))
    return is_open
