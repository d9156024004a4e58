"""What every section is made of."""

from contextlib import suppress
from fractions import Fraction
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

Item = TypeVar("Item")


def fraction(value: Any) -> Any:
    if isinstance(value, str) and "/" in value:
        with suppress(ValueError, ZeroDivisionError):
            return float(Fraction(value))
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=80)]
Words = Annotated[str, Field(min_length=1)]
Probability = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(fraction)]
Several = Annotated[list[Item], BeforeValidator(_listed)]  # for which one item may stand


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class File(Settings):
    """A local file or a download, for which its path or address alone may stand."""

    path: Words | None = None
    url: Annotated[str, Field(pattern=r"^https?://.+")] | None = None
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None = None
    member: Words | None = None  # of a zip or tar archive
    local_name: Words | None = None  # of its copy under DDRS_DATA, if not the address's own

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"url" if "://" in value else "path": value}
        return value

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("give either a path or a url")
        return self


def one_of(section: Settings, *keys: str) -> str:
    """Which of these settings is given. It is an error unless exactly one is."""
    given = [key for key in keys if getattr(section, key)]
    if len(given) != 1:
        raise ValueError(f"give exactly one of {', '.join(f'`{key}`' for key in keys)}")
    return given[0]
