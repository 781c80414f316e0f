"""From a plug-in's reference and parameters to a configured behavior."""

import copy
import typing
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, NewType

import msgspec
import numpy as np

from marcnet.core.behavior import Behavior, Fault
from marcnet.core.context import Context, give
from marcnet.core.settings import Plugin, Role, Table
from marcnet.usercode import is_ours, load

Code = NewType("Code", str)  # a parameter that names the user's code, as "file.py:name"

GIVEN = typing.get_type_hints(Fault)  # the attributes that marcnet defines


def is_built_in(role: Role) -> bool:
    """Whether all the role's classes are marcnet's own, whose tests vouch for their promises."""
    return all(is_ours(plugin.reference) for plugin in role.plugins)


def is_batch_safe(role: Role) -> bool:
    # Not inherited: a subclass that overrides `step` must make the promise again.
    promised = (vars(load(plugin.reference)).get("batch_safe", False) for plugin in role.plugins)
    return all(promised) and not has_hook(role, "sense")  # whose result has no batch axis


def has_hook(role: Role, hook: str) -> bool:
    return any(overrides(load(plugin.reference), hook) for plugin in role.plugins)


def omniscient_faults(role: Role) -> list[Plugin]:
    return [phase.fault for phase in role.phases if load(phase.fault.reference).omniscient]


def overrides(behavior: Behavior | type[Behavior], hook: str) -> bool:
    method = getattr(behavior if isinstance(behavior, type) else type(behavior), hook)
    return callable(method) and method is not getattr(Behavior, hook)


@lru_cache(maxsize=256)
def parameter_table(cls: type) -> type[Table]:
    """The class's typed attributes as a table to validate against."""
    given = GIVEN if issubclass(cls, Behavior) else {}
    fields = [
        (name, hint, _as_default(getattr(cls, name, msgspec.UNSET)))
        for name, hint in typing.get_type_hints(cls, include_extras=True).items()
        if name not in given
        and not name.startswith("_")
        and ClassVar not in (hint, typing.get_origin(hint))
    ]
    return typing.cast(type[Table], msgspec.defstruct(cls.__name__, fields, bases=(Table,)))


def _as_default(value: Any) -> Any:
    """Each agent gets its own copy, as it would in a process of its own."""
    if value is msgspec.UNSET:
        return value
    return msgspec.field(default_factory=lambda: copy.deepcopy(value))


def build(plugin: Plugin, context: Context) -> Behavior:
    cls = load(plugin.reference)
    parameters = copy.deepcopy(plugin.parameters)
    table = msgspec.convert(parameters, parameter_table(cls), dec_hook=construct)
    behavior: Behavior = cls()
    give(context, behavior)
    for name, value in msgspec.structs.asdict(table).items():
        if value is not msgspec.UNSET:
            setattr(behavior, name, value)
    return behavior


def names_code(hint: Any) -> bool:
    """Whether a parameter of this type is given as "file.py:name"."""
    parts = typing.get_args(hint) if type(None) in typing.get_args(hint) else (hint,)
    return any(part is Code or (typing.get_origin(part) or part) is Callable for part in parts)


def construct(cls: type, value: Any) -> Any:
    """Make a value of a type that TOML and JSON lack."""
    if cls is Path:
        return Path(value)
    if (typing.get_origin(cls) or cls) is np.ndarray:
        return np.array(value)
    if (typing.get_origin(cls) or cls) is Callable and ":" in str(value):
        return load(value)
    raise TypeError(f"a topology file cannot give a {cls.__name__}")
