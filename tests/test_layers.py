"""Imports point one way. import-linter checks the top packages, but it cannot read Cython."""

import graphlib
import re
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CORE = "gbdt_hist._core"
#: From the bottom. A part of `_core` imports only from itself and from the layers before its own.
LAYERS = [
    {"dispatch"},
    {"common"},
    {"bin_mapping"},
    {"data"},
    {"objective"},
    {"partition"},
    {"joint_codes"},
    {"histogram", "subtraction", "split_scan", "categorical_split"},
    {"grow"},
    {"predict"},
]
# It matches indented statements too: those inside functions, and those for types only.
STATEMENT = re.compile(r"^ *(?:from +([\w.]+) +)?c?import +(\([^)]*\)|.+)", re.MULTILINE)


def imported_names(source, package):
    """The full name of everything that the source imports or cimports."""
    for origin, names in STATEMENT.findall(re.sub(r"#.*", "", source)):
        prefix = resolve_name(origin, package) + "." if origin else ""
        yield from (prefix + name for name in re.findall(r"(\w[\w.]*|\*)(?: +as +\w+)?", names))


@pytest.fixture(scope="module")
def imports():
    """For each module, the package's modules that it imports. A .pxd counts with its .pyx."""
    names = defaultdict(set)
    for suffix in "py", "pyx", "pxd":
        for path in ROOT.glob(f"gbdt_hist/**/*.{suffix}"):
            parts = path.relative_to(ROOT).with_suffix("").parts
            found = imported_names(path.read_text("utf-8"), ".".join(parts[:-1]))
            names[".".join(parts).removesuffix(".__init__")].update(found)
    return {
        module: {name if name in names else name.rpartition(".")[0] for name in found}
        & (names.keys() - {module})
        for module, found in names.items()
    }


def test_every_form_of_import_is_read():
    source = """
import a.b as c, d
cimport e
from . import f  # and, a comment
from ..g cimport (
    h as i,  # (another)
    j,
)
if TYPE_CHECKING:
    from .k import *
"""
    found = list(imported_names(source, "top.own"))
    assert found == ["a.b", "d", "e", "top.own.f", "top.g.h", "top.g.j", "top.own.k.*"]


def test_the_core_imports_only_from_its_own_lower_layers(imports):
    assert f"{CORE}.data.dataset" in imports[f"{CORE}.histogram"]
    below = set()
    for layer in LAYERS:
        for part in (f"{CORE}.{name}" for name in layer):
            for module in (each for each in imports if is_in(each, [part])):
                wrong = {each for each in imports[module] if not is_in(each, [part, *below])}
                assert not wrong, f"{module} must not import {wrong}"
        below |= {f"{CORE}.{name}" for name in layer}
    without_layer = {each for each in imports if is_in(each, [CORE]) and not is_in(each, below)}
    assert without_layer == {CORE}
    assert imports[CORE] == {f"{CORE}.dispatch"}


def test_no_modules_import_each_other_in_a_circle(imports):
    graphlib.TopologicalSorter(imports).prepare()


def is_in(module, packages):
    return any(f"{module}.".startswith(f"{package}.") for package in packages)
