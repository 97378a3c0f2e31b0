"""Giving a section of the config to the class or function that it describes, checked by its annotations."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from crossnet.errors import CrossnetError, unknown

_RULES = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def checked(value: Any, annotation: Any, key: str) -> Any:
    """`value` as the annotated type, or an error that names `key`."""
    try:
        return TypeAdapter(annotation, config=_RULES).validate_python(value)
    except ValidationError as error:
        # Of a union's complaints, the one that got deepest into the value is the one that was meant.
        problem = max(error.errors(), key=lambda problem: len(problem["loc"]))
        reason = problem["msg"].replace("Input should", "it should")
        raise CrossnetError(f"{key}: {reason}; got {value!r}") from None


def bind[T](target: Callable[..., T], settings: Mapping[str, Any], section: str) -> Callable[..., T]:
    """`target` with `settings` as its keyword arguments."""
    parameters = inspect.signature(target).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    hints = get_type_hints(target.__init__ if isinstance(target, type) else target, include_extras=True)  # type: ignore[misc]
    for name in settings:
        if name not in parameters and not takes_any:
            raise unknown(section, name, parameters, list_choices=False)
    given = {name: checked(settings[name], hints.get(name, Any), f"{section}.{name}") for name in settings}
    return partial(target, **given)


def bind_target(settings: Mapping[str, Any], section: str, base: type | None = None) -> Callable[..., Any]:
    """The same for a choice from a group, which names its code in `_target_`.

    Args:
        base: the class that it must extend. So a stranger's stored run can call nothing else.
    """
    try:
        target = pkgutil.resolve_name(settings["_target_"])
    except (ImportError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise CrossnetError(
            f"{section}._target_: cannot import {settings.get('_target_')!r}: {error}"
        ) from error
    if base and not (isinstance(target, type) and issubclass(target, base)):
        raise CrossnetError(f"{section}._target_: {settings['_target_']!r} is no subclass of {base.__name__}")
    arguments = {name: value for name, value in settings.items() if name not in ("_target_", "name")}
    return bind(target, arguments, section)
