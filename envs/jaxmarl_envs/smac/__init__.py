"""SMAC as data and pure functions of a table of units, whichever engine fills the table."""
