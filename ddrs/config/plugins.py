"""The settings that name a user's class: `file.py:Class`, or `{class: file.py:Class, key: value}`.

Either form is stored as one text, `file.py:Class{"key": value}`.
"""

import json
import re
from contextlib import suppress
from typing import Any, ClassVar, Self

from pydantic import BeforeValidator

from ddrs.config.base import Settings

PLUGIN = re.compile(r"(?P<file>.+?\.py):(?P<call>(?P<name>[A-Za-z_]\w*)(\{.*\})?)")


def or_plugin(*names: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        if isinstance(value, dict) and "class" in value:
            arguments = {key: _typed(x) for key, x in value.items() if key != "class"}
            value = f"{value['class']}{json.dumps(arguments, sort_keys=True) if arguments else ''}"
        if value is not None and value not in names and not PLUGIN.fullmatch(str(value)):
            known = f"one of {', '.join(names)}, or " if names else ""
            forms = "file.py:Class or {class: file.py:Class, ARGUMENT: VALUE}"
            raise ValueError(f"give {known}your own as {forms}")
        return value

    return BeforeValidator(check)


def _typed(value: Any) -> Any:
    """A config's values are read as text. Convert numbers, `true`, `false` and `null`."""
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_typed, value))
    for number in (int, float) if isinstance(value, str) else ():
        with suppress(ValueError):
            return number(value)
    return {"true": True, "false": False, "null": None}.get(str(value).lower(), value)


class Pluggable(Settings):
    """A section in which the settings `pluggable` may name a user's class."""

    pluggable: ClassVar[tuple[str, ...]]

    @property
    def plugins(self) -> dict[str, re.Match[str]]:
        """The settings that do name one."""
        found = {name: PLUGIN.fullmatch(getattr(self, name) or "") for name in self.pluggable}
        return {name: match for name, match in found.items() if match}

    def built_in(self) -> Self:
        """A copy with the default in place of each plug-in."""
        fields = type(self).model_fields
        return self.model_copy(update={name: fields[name].default for name in self.plugins})
