"""Mistakes in a user's class or measure that show before a run. Each is refused with its fix."""

import dis
import inspect
import io
import json
import random
import typing
from collections.abc import Iterator, MutableMapping, MutableSequence, MutableSet
from types import CodeType
from typing import Any, ClassVar

import msgspec
import numpy as np

from marcnet.core.behavior import Behavior, Fault
from marcnet.core.plugins import GIVEN, parameter_table
from marcnet.core.settings import Window
from marcnet.errors import InputError

_HOOKS = [name for name in dir(Behavior) if name[0] != "_" and callable(getattr(Behavior, name))]
_MUTABLE = (
    *(MutableSequence, MutableMapping, MutableSet, Iterator, io.IOBase),
    *(np.ndarray, random.Random),
)


def check_class(cls: type, parameters: dict[str, Any], is_fault: bool, key: str) -> None:
    for mistake in _mistakes(cls, parameters, is_fault):
        raise InputError(f"{key}{mistake}")


def check_measure(measure: Any, name: str) -> None:
    if isinstance(measure, type) or not callable(measure):
        raise InputError(f"{name} is not a function; write `def measure(run): return {{…}}`")
    if inspect.iscoroutinefunction(measure) or inspect.isgeneratorfunction(measure):
        raise InputError(f"{name} must return its dict, without `async` or `yield`")
    try:
        inspect.signature(measure).bind("run")
    except TypeError as error:
        raise InputError(f"{name} must take one argument, the run: {error}") from None
    except ValueError:  # compiled code may not tell its signature
        pass


def _mistakes(cls: type, parameters: dict[str, Any], is_fault: bool) -> Iterator[str]:
    name, table = cls.__name__, parameter_table(cls)
    own = {
        attribute: value
        for base in reversed(cls.__mro__)
        if base not in Fault.__mro__
        for attribute, value in vars(base).items()
        if not attribute.startswith("__")
    }
    if cls.step is Behavior.step:  # type: ignore[attr-defined]
        yield f": {name} needs a method step(self, state, inbox)"
    for hook in _HOOKS:
        if inspect.iscoroutinefunction(own.get(hook)) or inspect.isasyncgenfunction(own.get(hook)):
            yield f": {name}.{hook} is never awaited; write `def {hook}`, without `async`"
        if inspect.isgeneratorfunction(own.get(hook)):
            yield f": {name}.{hook} must return its answer, not yield it"

    given = {each for each, hint in GIVEN.items() if typing.get_origin(hint) is not ClassVar}
    taken = own.keys() & given - {"weights", "done"}
    if is_fault:
        taken |= {*Window.__struct_fields__} & {*table.__struct_fields__}
    for attribute in sorted(taken):
        yield f": marcnet uses the name {attribute!r}; rename that field of {name}"
    if isinstance(own.get("bookkeeping"), str):
        yield f': {name}.bookkeeping is a tuple; write ("{own["bookkeeping"]}",)'
    if type(backlog := own.get("backlog", 0)) is not int or backlog < 0:
        yield f": {name}.backlog is how many messages to keep of each neighbor, as in 16"
    if own.get("omniscient") and not is_fault:
        yield f": {name} is omniscient, which only a fault can be"

    for parameter, value in parameters.items():
        if parameter in own and parameter not in table.__struct_fields__:
            yield (
                f".{parameter}: is not a parameter, since {name} gives it no type; write "
                f"`{parameter}: {type(value).__name__} = …` in the class"
            )
        try:
            json.dumps(value, allow_nan=False, default=str)
        except ValueError:
            yield f".{parameter}: must be finite, to be stored; try 1e100"
    for field in msgspec.structs.fields(table):
        unset = field.default is msgspec.UNSET and field.name not in parameters
        if unset and field.name not in assigned(cls):
            yield f".{field.name}: {name} has no default for it; set it, or give it one"

    for attribute, value in own.items():
        is_copied = attribute in table.__struct_fields__
        if not is_copied and attribute not in GIVEN.keys() - {"weights"} and _is_mutable(value):
            yield (
                f": {name}.{attribute} is a {type(value).__name__} on the class, which agents "
                f"would share in a simulation but not as processes; make `self.{attribute}` in "
                "`setup`, or if it never changes, move it out of the class"
            )


def _is_mutable(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.flags.writeable
    # A torch module or tensor, or a generator of NumPy's, is known without importing either.
    marks = ("state_dict", "requires_grad", "bit_generator", "random_sample")
    return isinstance(value, _MUTABLE) or any(hasattr(type(value), mark) for mark in marks)


def assigned(cls: type) -> set[str]:
    """The attributes that the class's methods assign: a type given to one declares no parameter."""
    members = (member for base in cls.__mro__ for member in vars(base).values())
    codes = [f.__code__ for f in map(inspect.unwrap, members) if inspect.isfunction(f)]
    names = set()
    while codes:
        code = codes.pop()
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        names |= {op.argval for op in dis.get_instructions(code) if op.opname == "STORE_ATTR"}
    return names
