"""The text of a run's plug-ins, and of the user's modules that they import."""

import ast
import os
import re
import site
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import MethodType
from typing import Any

from msgspec import Struct, field

from marcnet.errors import InputError


class Snapshot(Struct, dict=True):
    """A file is read when it is first asked for, and never again."""

    folders: tuple[str, ...] = ()  # searched after a plug-in's own: the topology's, and this one
    sources: dict[str, bytes] = {}  # by absolute path
    pickled: dict[str, bytes] = {}  # `objects`, for other processes of this user; never stored
    id: str = field(default_factory=lambda: os.urandom(6).hex())

    @classmethod
    def beside(cls, topology: str | Path) -> "Snapshot":
        return cls(tuple(dict.fromkeys([str(Path(topology).absolute().parent), str(Path.cwd())])))

    @cached_property
    def objects(self) -> dict[str, Any]:
        """What has no file and was handed over as an object, as in a notebook, by reference."""
        return {}

    def adopt(self, value: Any) -> Any:
        """The same settings, with a reference in place of each class and function."""
        if isinstance(value, Mapping):
            return {key: self.adopt(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.adopt(item) for item in value]
        if not callable(value):
            return value
        named = value.__func__ if isinstance(value, MethodType) else value
        while isinstance(named, partial):
            named = named.func
        named = named if hasattr(named, "__qualname__") else type(named)
        module = getattr(named, "__module__", None) or "__main__"
        reference = f"{module}:{named.__qualname__}"
        if named is not value:
            reference += "(…)"
        if not (is_installed(module.partition(".")[0]) and has_a_name(reference)):
            while self.objects.setdefault(reference, value) is not value:
                reference += "'"  # another of the same name, as a factory makes them
        return reference

    def pack(self, but: str | None = None) -> None:
        """Make `objects` fit to go to another process, but for one that stays here."""
        for reference in self.objects.keys() - self.pickled.keys() - {but}:
            self.pickled[reference] = _by_value(reference, self.objects[reference])

    def moved(self, move: Callable[[str], str]) -> "Snapshot":
        """The same code on a machine where each path lies elsewhere."""
        sources = {move(path): text for path, text in self.sources.items()}
        return Snapshot(tuple(map(move, self.folders)), sources, self.pickled, self.id)

    def read(self, path: Path, folders: Sequence[str]) -> bytes:
        """Also takes in all that the file imports from these folders, even inside a function."""
        if (name := str(path)) not in self.sources:
            self.sources[name] = path.read_bytes()
        if (name, *folders) not in self._followed:
            self._followed.add((name, *folders))
            for level, module in _imports(self.sources[name]):
                self.take_in(module, folders, path.parents[:level][-1] if level else None)
        return self.sources[name]

    @cached_property
    def _followed(self) -> set[tuple[str, ...]]:
        return set()

    def take_in(self, module: str, folders: Sequence[str], package: Path | None = None) -> None:
        """Read a module and the packages around it, if they are the user's own."""
        for part in module.split("."):
            found = self.find_in(package, part) if package else self.find(part, folders)
            if found and found.suffix == ".py":
                self.read(found, folders)
            if not (package := found and package_folder(found)):
                return

    def find(self, name: str, folders: Sequence[str]) -> Path | None:
        """The file or folder of a top-level module of the user's. An installed one comes first."""
        found = [path for folder in folders if (path := self.find_in(Path(folder), name))]
        if not found or is_installed(name):
            return None
        files = (path for path in found if path.suffix == ".py")
        # A bare folder is a package only as a last resort, as in Python.
        return next(files, None) or (None if _is_importable(name) else found[0])

    def find_in(self, folder: Path, name: str) -> Path | None:
        for path in (folder / name / "__init__.py", folder / f"{name}.py"):
            if str(path) in self.sources or path.is_file():
                return path
        bare = folder / name
        known = any(Path(path).is_relative_to(bare) for path in self.sources)
        return bare if known or bare.is_dir() else None


def has_a_name(reference: str) -> bool:
    """Whether its module could give it by name, unlike a lambda or what a function defines."""
    return all(part.isidentifier() for part in reference.rpartition(":")[2].split("."))


def package_folder(found: Path) -> Path | None:
    """Where the submodules are, if what was found is a package."""
    if found.suffix != ".py":
        return found
    return found.parent if found.name == "__init__.py" else None


def is_installed(name: str) -> bool:
    """Whether a top-level module belongs to Python, to marcnet or to an installed package."""
    if name == "marcnet" or name in sys.stdlib_module_names:
        return True
    return bool(PathFinder.find_spec(name, [*site.getsitepackages(), site.getusersitepackages()]))


def _is_importable(name: str) -> bool:
    try:
        return bool((spec := find_spec(name)) and spec.origin)
    except ValueError:
        return True


def _imports(text: bytes) -> Iterator[tuple[int, str]]:
    """The modules that a file may import, each with its count of leading dots."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return  # importing it will say where
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield node.level, ".".join(filter(None, [node.module, alias.name]))
        elif isinstance(node, ast.Call) and "import" in ast.unparse(node.func) and node.args:
            yield from _named_in(node.args[0], r"([\w.]{1,200})")  # import_module("helper")
        else:
            yield from _named_in(node, r"([\w.]{1,200}):[\w.-]+")  # an entry point


def _named_in(node: ast.AST, pattern: str) -> Iterator[tuple[int, str]]:
    text = node.value if isinstance(node, ast.Constant) else None
    if isinstance(text, str) and (found := re.fullmatch(pattern, text)):
        yield 0, found[1]


def _by_value(reference: str, value: Any) -> bytes:
    """With its code, since another process may lack its module or have a later edit of it."""
    import cloudpickle

    own = reference.partition(":")[0]
    names = [name for name in sys.modules if name.startswith("marcnet_user_")]
    names += [own] if own in sys.modules and not is_installed(own.partition(".")[0]) else []
    modules = [sys.modules[name] for name in {*names}]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(
            f"{reference} cannot go to other processes: {error}; put it in a file, and name it as "
            '"file.py:name"'
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
