import pytest


def slow_except(quick, cases):
    """The cases of a parametrised test, of which `make test` runs only the `quick` ones."""
    return [case if case in quick else pytest.param(case, marks=pytest.mark.slow) for case in cases]
