"""Moses's abbreviations and punctuation rules, from sacremoses.

Importing that package takes longer than loading a model, so these two of its files run alone.
"""

import re
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType


def nonbreaking_prefixes(language: str) -> list[str]:
    if not (data := _alone("_data_nonbreaking_prefixes")):
        from sacremoses.corpus import NonbreakingPrefixes

        return list(NonbreakingPrefixes().words(language))
    files = data.NONBREAKING_PREFIXES
    text = files.get(f"nonbreaking_prefix.{language}", files["nonbreaking_prefix.en"])
    return [x for line in text.splitlines() if (x := line.strip()) and not x.startswith("#")]


@cache
def punctuation_normaliser(language: str) -> Callable[[str], str]:
    """sacremoses's `normalize`, but a rule runs only on a line that has its rarest part."""
    module = _alone("normalize")
    assert module
    rules = []
    for pattern, replacement in module.MosesPunctNormalizer(language[:2].lower()).substitutions:
        # No rule has an alternative or an optional part among these characters.
        needed = "  " if pattern == " +" else next((x for x in pattern if x in '%"' or x > "~"), "")
        rules.append((needed, re.compile(pattern).sub, replacement))

    def normalise(line: str) -> str:
        for needed, substitute, replacement in rules:
            if needed in line:
                line = substitute(replacement, line)
        return line.strip()

    return normalise


def _alone(name: str) -> ModuleType | None:
    """One module of sacremoses, if the installed version has it."""
    package = find_spec("sacremoses")
    file = Path(str(package and package.origin)).with_name(f"{name}.py")
    if not (file.is_file() and (spec := spec_from_file_location(name, file)) and spec.loader):
        return None
    spec.loader.exec_module(module := module_from_spec(spec))
    return module
