"""What one attempt at a translation learns for the next.

Types flow forwards, so a list's type or a helper's parameters may be known only after their first use.
The translation then starts again with that knowledge. Each decision only ever widens, so it ends.
"""

from dataclasses import dataclass, field

from workbench.base.errors import Place
from workbench.translate.operators.kinds import Type


class StartAgain(Exception):
    """A decision has changed."""


@dataclass
class Decisions:
    """`parameters` has the operator's own, and the keys of its `**kwargs`; `signatures` those of its helpers.

    `lists` has the items' type of each list whose length is known only at run time, by where it is made.
    `expanded` has the helpers and loops that are written out where they are used, to keep constants constant.
    `forked` has the branches whose arms leave values of two kinds, so that each takes in what follows it.
    """

    parameters: dict[str, Type] = field(default_factory=dict)
    keywords: list[str] = field(default_factory=list)
    required: set[str] = field(default_factory=set)
    signatures: dict[str, dict[str, Type]] = field(default_factory=dict)
    lists: dict[object, Type] = field(default_factory=dict)
    expanded: set[object] = field(default_factory=set)
    forked: set[Place] = field(default_factory=set)
