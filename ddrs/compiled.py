"""Loops compiled by numba, which let other threads run."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    try:
        return cast(Function, njit(nogil=True, cache=True)(function))
    except RuntimeError:  # there is nowhere to write a cache, so each process compiles anew
        return cast(Function, njit(nogil=True)(function))
