"""`make lint` checks the order of the packages. This checks the files within them."""

import graphlib

import grimp


def test_no_files_import_each_other_in_a_cycle_even_lazily():
    graph = grimp.build_graph("jaxmarl", "jaxmarl_common", "jaxmarl_envs", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # which raises, and names the cycle
    assert order.index("jaxmarl_envs.contract") < order.index("jaxmarl.api.training")
