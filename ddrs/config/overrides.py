"""Lay settings over others, before any of them is checked."""

import re
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

from ddrs.config.models import DIMENSIONS, SIZES, Role

# These name things outside the config, so they are replaced whole.
ATOMIC = {"train", "valid", "test", "source", "target", "references", "outputs", "codes", "arpa"}
# These sections are switched off by `null`.
OPTIONAL = {"shortlist", "lm", "replay"}
FACTOR = re.compile(r"x(\d+(?:[./]\d+)?)")
FRACTIONAL = {"learning_rate", "schedule_scale"}
SCALED = {*DIMENSIONS, *FRACTIONAL, "updates", "warmup", "tokens_per_update"}


def overlay(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """Merge sections, and replace values and lists. An empty section changes nothing."""
    merged = {k: v for k, v in below.items() if not (k in DIMENSIONS and "size" in above)}
    size = SIZES.get(str(above.get("size", below.get("size"))), ())
    implied = dict(zip(DIMENSIONS, size, strict=False), schedule_scale=1)
    for key, value in above.items():
        old = merged.get(key)
        if isinstance(value, dict) and "class" in value:  # another class has other arguments
            old = None
        if (
            isinstance(old, dict)
            and value is None
            and not (key in OPTIONAL | ATOMIC or "class" in old)
        ):
            continue
        if key == "student" and "teacher" in below and _is_like_teacher(value):
            old = {k: v for k, v in below["teacher"].items() if k in Role.model_fields}
            value = {k: v for k, v in value.items() if k != "like"}
        if isinstance(old, dict) and isinstance(value, dict) and key not in ATOMIC:
            value = overlay(old, value)
        elif key in SCALED:
            value = _scaled(key, old or implied.get(key), value)
        merged[key] = value
    return merged


def _is_like_teacher(student: Any) -> bool:
    return isinstance(student, dict) and student.get("like") == "teacher"


def _scaled(key: str, old: Any, value: Any) -> Any:
    """Resolve a factor. `x2` is twice the value below."""
    if factor := FACTOR.fullmatch(str(value)):
        with suppress(ValueError, ZeroDivisionError):
            product = Fraction(str(old)) * Fraction(factor[1])
            return float(product) if key in FRACTIONAL else max(1, round(product))
    return value
