"""The layout of the package, judged from its source. Nothing is imported or run."""

import ast
import graphlib
import itertools
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


PATHS = {module_name(path): path for path in sorted((ROOT / "jaxenv").rglob("*.py"))}
SOURCES = {name: ast.parse(path.read_text("utf-8")) for name, path in PATHS.items()}
PACKAGES = [name for name, path in PATHS.items() if path.name == "__init__.py"]
GAMES = [name for name in PACKAGES if name.rpartition(".")[0] == "jaxenv.games"]


def nodes_that_run(node):
    """Every node, in functions too, except those that only a type checker reads."""
    yield node
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
        yield from nodes_that_run(child)


def imports_of(source):
    """The modules of jaxenv that a source imports. `from package import module` counts as that module."""
    found = set()
    for node in nodes_that_run(source):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{ast.unparse(node)} is relative, and so cannot be followed"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                found.add(submodule if submodule in SOURCES else node.module)
    return found & SOURCES.keys()


def circle_in(sources):
    """Some modules that import each other in a circle, or None."""
    try:
        graphlib.TopologicalSorter({name: imports_of(source) for name, source in sources.items()}).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def names_assigned(statement):
    if isinstance(statement, ast.AnnAssign):
        return [ast.unparse(statement.target)]
    return [ast.unparse(target) for target in statement.targets] if isinstance(statement, ast.Assign) else []


def exports_of(module):
    (statement,) = (each for each in SOURCES[module].body if "__all__" in names_assigned(each))
    return ast.literal_eval(statement.value)


def docstring_of(module, name):
    """That of a name in a module, wherever it is defined. A constant's is the string under it."""
    body = SOURCES[module].body
    for statement, following in itertools.zip_longest(body, body[1:]):
        if isinstance(statement, DEFINITIONS) and statement.name == name:
            return ast.get_docstring(statement)
        if name in names_assigned(statement):
            return ast.get_docstring(ast.Module([following], [])) if following else None
        if isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                if (alias.asname or alias.name) != name:
                    continue
                submodule = f"{statement.module}.{alias.name}"
                if submodule in SOURCES:
                    return ast.get_docstring(SOURCES[submodule])
                return docstring_of(statement.module, alias.name)
    raise AssertionError(f"{module} does not define or import {name}")


def test_no_init_file_holds_a_definition():
    found = [
        f"{package}.{node.name}"
        for package in PACKAGES
        for node in ast.walk(SOURCES[package])
        if isinstance(node, DEFINITIONS) and node.name != "__getattr__"  # which imports a name at first use
    ]
    assert not found


def test_no_modules_import_each_other_in_a_circle():
    assert circle_in(SOURCES) is None


@pytest.mark.parametrize(
    ("source", "is_circle"),
    [
        ("from jaxenv.core.environment import Environment", True),
        ("def later():\n    from jaxenv.core import environment", True),
        ("if TYPE_CHECKING:\n    import jaxenv.core.environment", False),
    ],
)
def test_a_circle_is_found_even_through_an_import_inside_a_function(source, is_circle):
    sources = {"jaxenv.core.environment": SOURCES["jaxenv.core.environment"]}
    assert bool(circle_in(sources | {"jaxenv.core.state": ast.parse(source)})) == is_circle


@pytest.mark.parametrize("package", ["jaxenv", "jaxenv.kit", "jaxenv.wrappers", *GAMES])
def test_every_exported_name_has_a_docstring(package):
    assert not [name for name in exports_of(package) if not docstring_of(package, name)]
