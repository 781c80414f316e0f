"""From the `board` or `tracker` of a topology to an instance with its typed parameters set."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from marcnet import usercode
from marcnet.core.plugins import parameter_table
from marcnet.errors import InputError, suggest
from marcnet.topology.conformance import assigned
from marcnet.topology.schema import validate

T = TypeVar("T")


def load_class(kind: str, base: type[T], built_in: Mapping[str, type[T]]) -> type[T]:
    """For a built-in name, "file.py:Class" or "module:Class"."""
    if kind in built_in:
        return built_in[kind]
    if ":" not in kind:
        what = base.__name__.lower()
        raise InputError(f"no {what} is called {kind!r}; {suggest(kind, built_in)}")
    try:
        cls = usercode.load(kind)
    except Exception as error:  # a user's file may raise anything
        raise InputError(f"cannot load {kind}: {type(error).__name__}: {error}") from error
    if not (isinstance(cls, type) and issubclass(cls, base)):
        package = base.__module__.rpartition(".")[0]
        raise InputError(f"{kind} must subclass {package}.{base.__name__}")
    return cls


def missing_parameters(cls: type, given: Mapping[str, Any]) -> list[str]:
    try:
        fields = msgspec.structs.fields(parameter_table(cls))
    except (TypeError, NameError):  # its types are for a checker alone
        return []
    unset = [f.name for f in fields if f.default is msgspec.UNSET and f.name not in given]
    return [name for name in unset if name not in assigned(cls)]


def build(cls: type[T], parameters: Mapping[str, Any]) -> T:
    """The parameters are set first, so that `__init__` can use them."""
    for name in missing_parameters(cls, parameters):
        raise InputError(f"{cls.__name__} has no default for {name!r}; set it beside `kind`")
    hashable: type = cls
    table = validate(parameters, parameter_table(hashable), cls.__name__) if parameters else None
    instance: Any = cls.__new__(cls)
    given = {name: getattr(table, name) for name in parameters}
    vars(instance).update(given)
    try:
        instance.__init__()
        vars(instance).update(given)  # that of a dataclass has put its defaults back
        instance.validate()
    except ValueError as error:
        raise InputError(str(error)) from None
    except Exception as error:
        raise InputError(f"{cls.__name__} raised {type(error).__name__}: {error}") from error
    built: T = instance
    return built
