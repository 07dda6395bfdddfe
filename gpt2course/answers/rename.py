"""Renaming a global, so that two answers in one module can each have their own `helper`."""

import ast
import copy
import symtable

from gpt2course.course.statements import Statement, parse


def _has_local(node: ast.FunctionDef | ast.Lambda, name: str) -> bool:
    # The last child: default values, which may be lambdas, come before the function itself.
    scope = symtable.symtable(ast.unparse(node), "<cell>", "exec").get_children()[-1]
    return name in scope.get_identifiers() and not scope.lookup(name).is_global()


class _Renamer(ast.NodeTransformer):
    def __init__(self, old: str, new: str) -> None:
        self.old, self.new = old, new

    def _swap(self, name: str) -> str:
        return self.new if name == self.old else name

    def visit_Name(self, node: ast.Name) -> ast.AST:
        node.id = self._swap(node.id)
        return node

    def visit_Global(self, node: ast.Global) -> ast.AST:
        node.names = [self._swap(name) for name in node.names]
        return node

    def visit_alias(self, node: ast.alias) -> ast.AST:
        if (node.asname or node.name) == self.old:
            node.asname = self.new
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.Lambda) -> ast.AST:
        try:
            shadowed = _has_local(node, self.old)
        except SyntaxError:  # a `nonlocal`, seen without the function around it
            shadowed = False
        if not shadowed:
            return self.generic_visit(node)
        self.visit(node.args)  # defaults and annotations still see the global
        return node

    visit_Lambda = visit_FunctionDef


def rename(statement: Statement, old: str, new: str) -> Statement:
    if old not in statement.binds | statement.uses:
        return statement
    node = _Renamer(old, new).visit(copy.deepcopy(statement.node))
    if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == old:
        node.name = new
    return parse(ast.unparse(node))[0]
