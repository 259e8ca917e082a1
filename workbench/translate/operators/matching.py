"""A `match` on plain values, as the `if`s that it stands for."""

import ast


def as_branches(match: ast.Match) -> list[ast.stmt] | None:
    """None if a pattern binds a name or takes its subject apart."""
    if not isinstance(match.subject, ast.Name | ast.Attribute):
        return None
    rest: list[ast.stmt] = []
    for case in reversed(match.cases):
        if (test := _test(match.subject, case.pattern)) is None:
            return None
        whole = ast.BoolOp(ast.And(), [test, case.guard]) if case.guard else test
        rest = [ast.copy_location(ast.If(whole, case.body, rest), case.pattern)]
    return rest


def _test(subject: ast.expr, pattern: ast.pattern) -> ast.expr | None:
    match pattern:
        case ast.MatchValue():
            return ast.Compare(subject, [ast.Eq()], [pattern.value])
        case ast.MatchSingleton():
            return ast.Compare(subject, [ast.Is()], [ast.Constant(pattern.value)])
        case ast.MatchAs(name=None):
            return ast.Constant(True)
        case ast.MatchOr():
            tests = [test for each in pattern.patterns if (test := _test(subject, each))]
            return ast.BoolOp(ast.Or(), tests) if len(tests) == len(pattern.patterns) else None
    return None
