"""The searches that pgmpy provides."""

import warnings
from itertools import permutations
from typing import Any

from edge.core.errors import require_extra
from edge.workbench.structure.lengths import Arc, Graph, Lengths
from edge.workbench.structure.search import greedy_parents, with_arc

CLASSIFIERS = ("naive-bayes", "tan")
METHODS = ("chow-liu", *CLASSIFIERS, "hill-climb", "pc")


def pgmpy_graph(method: str, lengths: Lengths, root: int) -> Graph:
    """`root` is the class of a classifier, or the root of a tree."""
    require_extra("workbench", "pgmpy")
    import pandas as pd

    # Columns go by number: pgmpy iterates over sets, and the order of a set of names changes from run to run.
    cases = pd.DataFrame(lengths.codes).astype("category")
    within_slice = method not in ("hill-climb", "pc")
    if within_slice:
        arcs = _tree(method, cases.iloc[:, : lengths.present], root)
    else:
        arcs = _free_search(method, cases, lengths)
    graph = lengths.empty_graph()
    for arc in sorted(arcs):
        # PC's tests may contradict each other, so that an arc closes a cycle or points back in time.
        ways = (with_arc(graph, *way) for way in (arc, arc[::-1]) if way[1] < lengths.present)
        graph = next(filter(None, ways), graph)
    if not within_slice:
        return graph
    past = frozenset(range(lengths.present, len(graph)))
    return tuple(
        given if v in past else greedy_parents(v, past, lengths, given) for v, given in enumerate(graph)
    )


def _tree(method: str, cases: Any, root: int) -> list[Arc]:
    with warnings.catch_warnings(
        action="ignore", category=FutureWarning
    ):  # About other parts of the package.
        from pgmpy.estimators import TreeSearch
    from pgmpy.models import NaiveBayes

    features = [column for column in cases.columns if column != root]
    if method == "naive-bayes" or len(features) < 2:
        model = NaiveBayes()
        model.add_edges_from([(root, feature) for feature in features])
    elif method == "tan":
        model = TreeSearch(cases, features[0], n_jobs=1).estimate("tan", root, show_progress=False)
    else:
        model = TreeSearch(cases, root, n_jobs=1).estimate("chow-liu", show_progress=False)
    return list(model.edges())


def _free_search(method: str, cases: Any, lengths: Lengths) -> list[Arc]:
    from pgmpy.causal_discovery import PC, ExpertKnowledge, HillClimbSearch

    common = {"return_type": "dag", "show_progress": False}
    if method == "hill-climb":
        forbidden = [arc for arc in permutations(cases.columns, 2) if not lengths.allows(*arc)]
        search = HillClimbSearch("bic-d", expert_knowledge=ExpertKnowledge(forbidden), **common)
    else:
        # With a temporal_order, it would not test a link from the past against a cause in the present.
        backwards = [(a, b) for a, b in permutations(cases.columns, 2) if a < lengths.present <= b]
        search = PC("stable", "chi_square", expert_knowledge=ExpertKnowledge(backwards), n_jobs=1, **common)
    return list(search.fit(cases).causal_graph_.edges())
