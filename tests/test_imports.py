"""`lint-imports` checks the layers. This checks the modules within them."""

import grimp
import networkx as nx


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("regfuse", "bench", cache_dir=None)
    imports = nx.DiGraph(
        {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    )
    assert [sorted(circle) for circle in nx.strongly_connected_components(imports) if len(circle) > 1] == []
