"""Imports from a snapshot.

Each plug-in's folder becomes a package with a name of its own, and `import helper` inside it is
turned into an import from that package. So two laws can each have a `helper`, and no run sees
the modules of an earlier one.
"""

import builtins
import importlib
import pickle
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from functools import reduce
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from marcnet.usercode.snapshot import Snapshot, package_folder

_KEPT = 32  # snapshots whose modules stay imported


def plugin_file(reference: str) -> Path | None:
    source = reference.rpartition(":")[0]
    return Path(source) if source.endswith(".py") else None


def is_ours(reference: str) -> bool:
    return reference.startswith("marcnet.") and ".py:" not in reference


class _Package(Loader):
    """The modules that are found in some folders, under one private name."""

    def __init__(self, name: str, snapshot: Snapshot, folders: Sequence[str]) -> None:
        self.name, self.snapshot, self.folders = name, snapshot, folders
        self.found: dict[str, Path | None] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}
        sys.modules[name] = root = ModuleType(name)
        root.__path__ = []
        root.__spec__ = ModuleSpec(name, self, is_package=True)

    def has(self, module: str) -> bool:
        top = module.partition(".")[0]
        if top not in self.found:
            self.found[top] = self.snapshot.find(top, self.folders)
        return self.found[top] is not None

    def module(self, name: str) -> ModuleType:
        return importlib.import_module(f"{self.name}.{name}" if self.has(name) else name)

    def file(self, path: Path) -> ModuleType:
        # Under its own name where a sibling could import it by that.
        name = path.stem
        if not (name.isidentifier() and self.has(name) and self.found[name] == path):
            self.found[name := path.name.replace(".", "/")] = path
        return self.module(name)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if level or not self.has(name):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.name}.{name}", globals, locals, fromlist)
        return module if fromlist else self.module(name.partition(".")[0])

    def spec(self, name: str, within: Sequence[str] | None) -> ModuleSpec | None:
        last = name.rpartition(".")[2]
        path = self.snapshot.find_in(Path(within[0]), last) if within else self.found.get(last)
        if path is None:
            return None
        spec, folder = ModuleSpec(name, self, origin=str(path)), package_folder(path)
        spec.submodule_search_locations = [str(folder)] if folder else None
        spec.has_location = path.suffix == ".py"
        return spec

    def exec_module(self, module: ModuleType) -> None:
        if file := vars(module).get("__file__"):
            vars(module)["__builtins__"] = self._builtins
            text = self.snapshot.read(Path(file), self.folders)
            exec(compile(text, file, "exec", dont_inherit=True), vars(module))


class _Importer:
    """One snapshot's modules in this process."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.packages: dict[tuple[str, ...], _Package] = {}
        self.loaded: dict[str, tuple[Any, _Package]] = {}

    def package(self, *first: str) -> _Package:
        folders = tuple(dict.fromkeys([*first, *self.snapshot.folders]))
        if folders not in self.packages:
            name = f"marcnet_user_{self.snapshot.id}_{len(self.packages)}"
            self.packages[folders] = _Package(name, self.snapshot, folders)
        return self.packages[folders]

    def load(self, reference: str) -> Any:
        if reference not in self.loaded:
            path, snapshot = plugin_file(reference), self.snapshot
            package = _finder.enter(self.package(str(path.parent)) if path else self.package())
            source, _, name = reference.rpartition(":")
            if reference in snapshot.objects:
                found = snapshot.objects[reference]
            elif reference in snapshot.pickled:
                found = pickle.loads(snapshot.pickled[reference])
            else:
                module = package.file(path) if path else package.module(source)
                found = reduce(getattr, name.split("."), module)
            self.loaded[reference] = found, package
        found, package = self.loaded[reference]
        _finder.enter(package)
        return found

    def module_names(self) -> list[str]:
        prefix = f"marcnet_user_{self.snapshot.id}_"
        return [name for name in list(sys.modules) if name.startswith(prefix)]


class _Finder(MetaPathFinder):
    """Finds the modules of the private packages."""

    def __init__(self) -> None:
        self.latest: _Package | None = None
        self.aliases: set[str] = set()

    def enter(self, package: _Package) -> _Package:
        if self.latest is None:
            sys.meta_path.insert(0, self)
            sys.meta_path.append(_ByPlainName())
        if package is not self.latest:
            self.latest = package
            while self.aliases:
                sys.modules.pop(self.aliases.pop(), None)
        return package

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        top, _, rest = name.partition(".")
        if top in self.aliases and rest:
            return _ByPlainName().find_spec(name)
        if not (rest and top.startswith("marcnet_user_")):
            return None
        package: Any = sys.modules[top].__spec__
        spec: ModuleSpec | None = package.loader.spec(name, path)
        return spec


class _ByPlainName(MetaPathFinder, Loader):
    """The last resort, for a library that imports a user's module by name, as Gymnasium does."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package = _finder.latest
        if path is not None or package is None or name in _asked:
            return None
        _asked.add(name)  # `has` asks the other finders, and so would ask this one again
        try:
            if package.has(name):
                return ModuleSpec(name, self)
        finally:
            _asked.discard(name)
        return PathFinder.find_spec(name, list(package.folders))  # a compiled module

    def exec_module(self, module: ModuleType) -> None:
        assert _finder.latest
        sys.modules[module.__name__] = _finder.latest.module(module.__name__)
        _finder.aliases.add(module.__name__)


_finder = _Finder()
_asked: set[str] = set()
_importers: deque[_Importer] = deque()
_in_use: ContextVar[_Importer] = ContextVar("snapshot")


def use(snapshot: Snapshot) -> None:
    """Have `load` take code from this snapshot, in this thread or task."""
    importer = next((each for each in _importers if each.snapshot.id == snapshot.id), None)
    if importer is None:
        _importers.append(importer := _Importer(snapshot))
        if len(_importers) > _KEPT:
            for name in _importers.popleft().module_names():
                del sys.modules[name]
    elif importer.snapshot is not snapshot:  # a later copy may have taken in more
        importer.snapshot.sources = snapshot.sources | importer.snapshot.sources
    _in_use.set(importer)


def _importer() -> _Importer:
    if not _in_use.get(None):
        use(Snapshot((str(Path.cwd()),)))
    return _in_use.get()


def current() -> Snapshot:
    return _importer().snapshot


def load(reference: str) -> Any:
    """What "file.py:name" or "module:name" refers to."""
    if is_ours(reference):
        module, _, name = reference.partition(":")
        return getattr(importlib.import_module(module), name)
    return _importer().load(reference)


def namespaces() -> Iterator[dict[str, Any]]:
    """The variables of the user's modules and classes that have been loaded."""
    importer = _importer()
    names = set(importer.module_names())
    for found, _ in importer.loaded.values():
        for each in getattr(found, "__mro__", ()):
            yield dict(vars(each))
            yield from (m.__globals__ for m in vars(each).values() if hasattr(m, "__globals__"))
    yield from (vars(sys.modules[name]) for name in names)
