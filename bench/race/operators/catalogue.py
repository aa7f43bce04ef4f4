"""All the nodes, and the choice among them by name."""

import re
from collections.abc import Sequence

from race import RaceError
from race.operators import elementwise, movement, products, reductions, windows
from race.operators.nodes import Node


def matching_nodes(patterns: Sequence[re.Pattern[str]]) -> list[Node]:
    nodes = [
        node for family in (elementwise, reductions, movement, windows, products) for node in family.NODES
    ]
    for pattern in patterns:
        if not any(pattern.search(node.name) for node in nodes):
            raise RaceError(
                f"--operators: no case matches {pattern.pattern!r}; they are named like {nodes[0].name}"
            )
    return [node for node in nodes if not patterns or any(pattern.search(node.name) for pattern in patterns)]
