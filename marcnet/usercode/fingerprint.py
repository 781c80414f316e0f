"""A text that changes when a class or function does, for one that has no file, as in a notebook."""

import pickle
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from marcnet.usercode.snapshot import is_installed


def fingerprint(value: Any, seen: set[int] | None = None) -> Iterator[bytes]:
    """Covers its code, its attributes, and the user's variables and functions that those use."""
    seen = set() if seen is None else seen
    if isinstance(value, staticmethod | classmethod | property):
        value = value.fget if isinstance(value, property) else value.__func__
    if isinstance(value, ModuleType):
        yield value.__name__.encode()
    elif isinstance(value, type | FunctionType):
        yield value.__qualname__.encode()
        if id(value) not in seen and not is_installed((value.__module__ or "").partition(".")[0]):
            seen.add(id(value))
            for part in _parts(value):
                yield from fingerprint(part, seen)
    elif isinstance(value, partial):
        for part in (value.func, *value.args, *value.keywords, *value.keywords.values()):
            yield from fingerprint(part, seen)
    elif isinstance(value, MethodType):
        yield from fingerprint(value.__func__, seen)
        yield from fingerprint(value.__self__, seen)
    elif isinstance(value, CodeType):
        yield value.co_code + repr(value.co_names).encode()
        for constant in value.co_consts:
            yield from fingerprint(constant, seen)
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(repr, value))).encode()
    else:
        if callable(value):  # a pickle holds only the name of its class
            yield from fingerprint(type(value), seen)
        try:
            yield pickle.dumps(value)
        except Exception:
            yield type(value).__qualname__.encode()


def may_use(function: Any, name: str, seen: frozenset[int] = frozenset()) -> bool:
    """A guess at whether it, or a function that it calls by name, reads this attribute."""
    if not isinstance(function, FunctionType):
        return True
    helpers = (part for part in _parts(function) if isinstance(part, FunctionType))
    return name in _names(function.__code__) or any(
        may_use(helper, name, seen | {id(function)})
        for helper in helpers
        if helper.__module__ == function.__module__ and id(helper) not in seen
    )


def _parts(value: type | FunctionType) -> list[Any]:
    if isinstance(value, type):
        members = (each for each in vars(value).items() if not each[0].startswith("__"))
        special = (vars(value).get(name) for name in ("__init__", "__call__"))
        return [*value.__bases__, *special, *(part for each in members for part in each)]
    used = (value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__)
    cells = (cell.cell_contents for cell in value.__closure__ or ())
    return [value.__code__, value.__defaults__, value.__kwdefaults__, *used, *cells]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
