"""Finds the class that a topology file names, and checks its parameters."""

import logging
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from marcnet import usercode
from marcnet.core.behavior import Behavior
from marcnet.core.context import Context
from marcnet.core.edges import NoEdgeData
from marcnet.core.plugins import build, names_code, overrides, parameter_table
from marcnet.core.settings import Phase, Plugin, Window
from marcnet.errors import InputError, suggest
from marcnet.topology.conformance import check_class, check_measure
from marcnet.topology.document import Document
from marcnet.topology.edge_data import check_edges, edges_into
from marcnet.topology.resolved import Topology
from marcnet.topology.schema import Choice, validate


@cache
def installed() -> dict[str, dict[str, str]]:
    points = entry_points()
    return {
        group: {point.name: point.value for point in points.select(group=f"marcnet.{group}s")}
        for group in ("behavior", "fault")
    }


def as_table(choice: Choice) -> dict[str, Any]:
    return dict(choice) if isinstance(choice, dict) else {"kind": choice}


class Catalog:
    """Resolves behaviors and faults for one file, noting the files and state sizes they need.

    It takes code from the snapshot that is in use.
    """

    def __init__(self, document: Document, context: Context) -> None:
        self._document, self._context = document, context
        self.files: set[Path] = set()  # of data, and of code
        self.state_sizes: dict[int, str] = {}  # each with a key that asks for it

    def plugin(self, choice: Choice, group: str, key: str) -> Plugin:
        parameters = as_table(choice)
        kind = parameters.pop("kind", None)
        if not isinstance(kind, str):
            raise InputError(f'{key}: needs a kind, as in {{ kind = "constant" }}')
        reference = self.reference(kind, key) if ":" in kind else _look_up(kind, group, key)
        cls = self.load(reference, key)
        if not (isinstance(cls, type) and issubclass(cls, Behavior)):
            raise InputError(f"{key}: {kind} must be a subclass of marcnet.Behavior")
        with _typed_fields(kind, key):
            check_class(cls, parameters, group == "fault", key)
            paths = self._resolve(parameters, cls, key)
        plugin = Plugin(kind, reference, parameters)
        with _refusal(key):
            behavior = build(plugin, self._context)
            if overrides(behavior, "validate"):
                behavior.validate()
        for name in paths:
            del parameters[name]
            if path := getattr(behavior, name):
                parameters[name] = str(self._existing(path, f"{key}.{name}"))
        with _refusal(key):
            size = behavior.state_size()
        if size is not None:
            self.state_sizes.setdefault(size, key)
        return plugin

    def parameters(self, cls: type, given: dict[str, Any], key: str) -> dict[str, Any]:
        """Those of a device's plug-in, checked and with their files and code found."""
        parameters = dict(given)
        with _typed_fields(cls.__name__, key):
            for name in self._resolve(parameters, cls, key) if given else ():
                if name in given:
                    self._existing(Path(parameters[name]), f"{key}.{name}")
        return {name: parameters[name] for name in given}

    def _resolve(self, parameters: dict[str, Any], cls: type, key: str) -> list[str]:
        """Validate them, and make their paths and code absolute. Returns the names of the paths."""
        schema, paths = parameter_table(cls), []
        self._find_code(parameters, schema, key)
        table = validate(parameters, schema, key)
        for field in msgspec.structs.fields(table):
            name, value = field.name, getattr(table, field.name)
            if isinstance(value, Path):
                parameters[name] = str(self._document.locate(parameters.get(name, str(value))))
                paths.append(name)
        return paths

    def has_hook(self, choice: Any, hook: str) -> bool:
        """Of a behavior that is not checked yet. Whatever is wrong with it is reported later."""
        with suppress(InputError):
            if isinstance(kind := as_table(choice).get("kind"), str):
                reference = (
                    self.reference(kind, "") if ":" in kind else _look_up(kind, "behavior", "")
                )
                cls = self.load(reference, "")
                return isinstance(cls, type) and issubclass(cls, Behavior) and overrides(cls, hook)
        return False

    def _find_code(self, parameters: dict[str, Any], table: Any, key: str) -> None:
        for field in msgspec.structs.fields(table):
            if names_code(field.type) and isinstance(text := parameters.get(field.name), str):
                parameters[field.name] = self.reference(text, f"{key}.{field.name}")
                self.load(parameters[field.name], f"{key}.{field.name}")

    def measure(self, text: str, key: str) -> str:
        reference = self.reference(text, key)
        check_measure(self.load(reference, key), f"{key}: {text}")
        return reference

    def phases(self, fault: Choice | list[Choice] | None, key: str) -> tuple[Phase, ...]:
        if fault is None or fault == "none":
            return ()
        if isinstance(fault, list):
            return tuple(self._phase(each, f"{key}[{i}]") for i, each in enumerate(fault))
        return (self._phase(fault, key),)

    def _phase(self, choice: Choice, key: str) -> Phase:
        table = as_table(choice)
        timing = {name: table.pop(name) for name in Window.__struct_fields__ if name in table}
        window = validate(timing, Window, key)
        if window.stop is not None and window.stop <= window.start:
            raise InputError(f"{key}.stop: must be later than start, which is {window.start}")
        return Phase(self.plugin(table, "fault", key), window)

    def reference(self, text: str, key: str) -> str:
        """ "file.py:Name" with its path made absolute, or "module:Name" as it is."""
        source, _, name = text.rpartition(":")
        if text.endswith(".py"):
            raise InputError(f'{key}: name what to take from it too, as in "{text}:name"')
        if not source:
            raise InputError(f'{key}: write "file.py:{text}" or "module:{text}"')
        if usercode.plugin_file(text):
            return f"{self._existing(self._document.locate(source), key)}:{name}"
        code = usercode.current()
        code.take_in(source, code.folders)  # for hosts, even if the class is at hand here
        if source == "__main__":
            code.objects[text] = self.load(text, key)
        return text

    def _existing(self, path: Path, key: str) -> Path:
        if not (path.exists() or str(path) in usercode.current().sources):
            beside = (other.name for other in path.parent.glob(f"*{path.suffix}"))
            raise InputError(f"{key}: there is no {path}; {suggest(path.name, beside)}")
        self.files.add(path)
        return path

    @staticmethod
    def load(reference: str, key: str) -> Any:
        try:
            return usercode.load(reference)
        except (Exception, SystemExit) as error:
            source, _, name = reference.rpartition(":")
            if isinstance(error, AttributeError) and error.name == name:
                classes = (n for n, item in vars(error.obj).items() if callable(item))
                raise InputError(
                    f"{key}: {source} has no {name}; {suggest(name, classes)}"
                ) from None
            frames = traceback.extract_tb(error.__traceback__)
            where = "".join(f" at line {f.lineno}" for f in frames if f.filename == source)
            raise InputError(
                f"{key}: {source} does not import{where}: {type(error).__name__}: {error}"
            ) from error


@contextmanager
def _typed_fields(kind: str, key: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, NameError) as error:
        raise InputError(f"{key}: a typed field of {kind} cannot be used: {error}") from None


@contextmanager
def _refusal(key: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, NoEdgeData) as error:
        raise InputError(f"{key}: {error}") from None
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise InputError(f"{key}: {error!r} at line {frame.lineno} of {frame.filename}") from error


def check_admission(topology: Topology) -> None:
    """Let each behavior refuse an agent that it cannot serve, before anything starts."""
    graph, names = topology.graph, topology.names
    topology.use_code()
    for number, role in enumerate(topology.roles):
        context = topology.context(role)
        agents = np.flatnonzero((topology.role_of == number) & ~topology.external)
        check_edges(topology, role, agents)
        for behavior in (build(plugin, context) for plugin in role.plugins):
            if not overrides(behavior, "admit"):
                continue
            for agent in agents.tolist():
                behavior.edges = edges_into(topology, agent)
                with _refusal(f"{topology.source}: agents.{names[agent]}"):
                    behavior.admit(names[agent], tuple(names[i] for i in graph.senders_of(agent)))


def describe_plugins(topology: Topology) -> list[str]:
    """What each class of the topology says of how it is set up, without repeats."""
    topology.use_code()
    lines = []
    for role in topology.roles:
        for plugin in role.plugins:
            behavior = build(plugin, topology.context(role))
            with _refusal(f"{topology.source}: {plugin.kind}.describe"):
                if overrides(behavior, "describe") and (line := behavior.describe()):
                    lines.append(f"{plugin.kind}: {line}")
    return list(dict.fromkeys(lines))


def setup_lines(topologies: Iterable[Topology]) -> tuple[str, ...]:
    """How files were read and classes are set up. Each line is logged, and a command shows it."""
    every = (line for each in topologies for line in (each.graph.reading, *describe_plugins(each)))
    lines = tuple(dict.fromkeys(filter(None, every)))
    for line in lines:
        logging.getLogger("marcnet.setup").info("%s", line)
    return lines


def _look_up(kind: str, group: str, key: str) -> str:
    names = installed()
    if kind in names[group]:
        return names[group][kind]
    other = "fault" if group == "behavior" else "behavior"
    if kind in names[other]:
        raise InputError(f'{key}: {kind!r} is a {other}; write {other} = "{kind}"')
    if kind.endswith(".py"):
        raise InputError(f'{key}: name the class too, as in "{kind}:ClassName"')
    raise InputError(f"{key}: unknown {group} {kind!r}; {suggest(kind, names[group])}")
