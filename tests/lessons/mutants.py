"""Small changes to a solution, of the kinds that a student makes by mistake.

Mutation tools change the files of a package. A solution is a few lines in a notebook's text, which
run only in that notebook's kernel, so the changes are made here.
"""

import ast
import copy
from collections import Counter

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Div],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
PAIRS = [("min", "max"), ("ceil", "floor"), ("any", "all"), ("popleft", "pop"), ("mean", "median")]
NAMES = dict(PAIRS) | {second: first for first, second in PAIRS} | {"rollback": "commit"}
WRAPPERS = {"shield", "sorted", "list", "int", "round", "ceil", "floor", "abs", "min", "max"}


def mutants(solution):
    """The code of each mutant, by a name that says what changed."""
    tree = ast.parse(solution)
    lines, found, names = solution.splitlines(), {}, Counter()
    seen = {ast.unparse(tree)}
    for parent, field, index, node in places(tree):
        for replacement, change in changes(node):
            put(parent, field, index, replacement)
            code = ast.unparse(ast.fix_missing_locations(tree))
            put(parent, field, index, node)
            if code not in seen:
                seen.add(code)
                name = f"{lines[node.lineno - 1].strip()} | {change}"
                names[name] += 1
                found[name + (f" ({names[name]})" if names[name] > 1 else "")] = code
    return found


def places(parent):
    """Every node but docstrings and the wording of an error."""
    for field, value in ast.iter_fields(parent):
        for index, node in enumerate(value) if isinstance(value, list) else [(None, value)]:
            docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            if isinstance(node, ast.AST) and not docstring:
                yield parent, field, index, node
                if not isinstance(node, ast.Raise):
                    yield from places(node)


def put(parent, field, index, node):
    if index is None:
        setattr(parent, field, node)
    else:
        getattr(parent, field)[index] = node


def but(node, **fields):
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def block(statements):
    return ast.If(ast.Constant(True), statements, [])


def without(items, index):
    return items[:index] + items[index + 1 :]


def changes(node):
    match node:
        case ast.Expr() | ast.Assign() | ast.Raise() | ast.Return() | ast.Delete():
            yield ast.Pass(), "deleted"
        case ast.Break() | ast.Continue():
            yield ast.Pass(), "deleted"
        case ast.AugAssign():
            yield ast.Pass(), "deleted"
            for other in OPERATORS.get(type(node.op), []):
                yield but(node, op=other()), f"becomes {other.__name__}"
        case ast.With() | ast.AsyncWith():
            yield block(node.body), "only the body is kept"
        case ast.If() | ast.IfExp():
            for value in (True, False):
                yield but(node, test=ast.Constant(value)), f"always {value}"
        case ast.While():
            yield ast.For(ast.Name("_"), ast.parse("[0]").body[0].value, [once(node)], []), "once"
        case ast.Try(finalbody=[_, *_]):
            inner = [but(node, finalbody=[])] if node.handlers else node.body
            yield block([*inner, *node.finalbody]), "finally runs only after success"
        case ast.ExceptHandler():
            for wider in ("OSError", "Exception", "BaseException"):
                yield but(node, type=ast.Name(wider)), f"catches {wider}"
        case _:
            for other in expressions(node):
                yield other, f"{short(node)} becomes {short(other)}"


def once(loop):
    return ast.If(loop.test, loop.body, loop.orelse)


def short(node):
    text = ast.unparse(node)
    return text if len(text) <= 70 else f"{text[:35]}…{text[-35:]}"


def expressions(node):
    match node:
        case ast.BinOp() | ast.BoolOp():
            yield from (but(node, op=other()) for other in OPERATORS.get(type(node.op), []))
            yield from node.values if isinstance(node, ast.BoolOp) else [node.left, node.right]
        case ast.Compare():
            for at, operator in enumerate(node.ops):
                for other in OPERATORS[type(operator)]:
                    yield but(node, ops=[*node.ops[:at], other(), *node.ops[at + 1 :]])
        case ast.UnaryOp():
            yield node.operand
        case ast.Await():
            yield node.value
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)) if value < 10:
            yield from map(ast.Constant, [value + 1, value - 1])
        case ast.Constant(value=int(value)):
            yield from map(ast.Constant, [value * 2, value // 2])
        case ast.Constant(value=float(value)):
            yield from map(ast.Constant, [value * 2 or 1.0, value / 2])
        case ast.Constant(value=str(value)) if len(parts := value.split(";")) > 1:
            yield from (ast.Constant(";".join(without(parts, at))) for at in range(len(parts)))
        case ast.Constant(value=str()):
            yield ast.Constant("other")
        case ast.Name(id=name) if name in NAMES:
            yield but(node, id=NAMES[name])
        case ast.Attribute(attr=name) if name in NAMES:
            yield but(node, attr=NAMES[name])
        case ast.List(ctx=ast.Load()) | ast.Tuple(ctx=ast.Load()) | ast.Set():
            yield from (but(node, elts=without(node.elts, at)) for at in range(len(node.elts)))
        case ast.Dict():
            for at in range(len(node.keys)):
                yield but(node, keys=without(node.keys, at), values=without(node.values, at))
        case ast.Call():
            for at in range(len(node.keywords)):
                yield but(node, keywords=without(node.keywords, at))
            if ast.unparse(node.func).rpartition(".")[2] in WRAPPERS:
                yield from node.args
