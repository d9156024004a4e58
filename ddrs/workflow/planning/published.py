"""The papers' own figures, for the rows whose data is the papers'."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import PurePath
from typing import Any

from ddrs.config.base import File
from ddrs.config.columns import measured_by
from ddrs.config.data import Data, Lines, Text
from ddrs.config.tables import Table
from ddrs.config.yaml_file import YamlFile
from ddrs.workflow import ROOT

RECIPES = ROOT / "recipes"
COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst)$")
BY_NAME = "; local files are taken for the recipe's by their names"


def published(table: Table, variant: str, data: Data, test_set: str) -> dict[str, Any]:
    """A row's cells `published_COLUMN` with their signatures, and a `warning` of any withheld."""
    if any(text.synthetic for text in data.train):  # which spares the demo the reading of recipes
        return {}
    cells: dict[str, Any] = {}
    withheld: dict[str, str] = {}
    for recipe, entry in _figures().items():
        for part, figures in entry["tables"].get(table.name, {}).items():
            for column, value in figures.get(variant, {}).items():
                if column not in table.columns or data.languages != _data(recipe).languages:
                    continue
                if not (sets := _compared(_data(recipe), data, part, column, test_set)):
                    continue
                other = [key for key, pair in sets.items() if not _are_copies(*pair)]
                if data.clean.max_pairs and not _data(recipe).clean.max_pairs:
                    other.append("clean.max_pairs")
                if not other:
                    by = f", by {entry['comet']}" if column == "comet" else ""
                    note = f"from {entry['paper']}{by}; not measured here"
                    is_local = any(f.path for x, _ in sets.values() for y in x for f in _files(y))
                    cells[f"published_{column}"] = float(value)
                    cells[f"published_{column}_signature"] = note + BY_NAME * is_local
                # Anyone's project has the table `main`, and need not hear of the papers.
                elif table.name != "main" or "train" not in other:
                    withheld.setdefault(
                        f"published_{column}",
                        f"figures of {entry['paper']} are left out, since data.{other[0]} is not "
                        f"that of the recipe {recipe}, nor a copy with the same file names",
                    )
    notes = dict.fromkeys(why for key, why in withheld.items() if key not in cells)
    return cells | ({"warning": "; ".join(notes)} if notes else {})


def _compared(
    recipe: Data, data: Data, part: str, column: str, test_set: str
) -> dict[str, tuple[Sequence[Lines], Sequence[Lines]]]:
    """The texts that a figure depends on, the config's and the recipe's; none for another row's.

    `part` is the recipe's name for a test set or a corpus, which the row may call otherwise.
    """
    sets: dict[str, tuple[Sequence[Lines], Sequence[Lines]]] = {
        "train": (data.train, recipe.train),
        "monolingual.source": (data.monolingual.source, recipe.monolingual.source),
        "monolingual.target": (data.monolingual.target, recipe.monolingual.target),
    }
    if column in measured_by("count"):
        return sets if test_set == part else {}
    if column in measured_by("valid") or part == test_set == "valid":
        return sets | {"valid": (data.valid or [], recipe.valid or [])}
    tests, wanted = data.test or {}, (recipe.test or {}).get(part)
    if test_set not in tests or not wanted:
        return {}
    rows = [name for name, texts in tests.items() if _are_copies(texts, wanted)]
    is_its = test_set in rows if rows else test_set == part or part not in tests
    return sets | {f"test.{test_set}": (tests[test_set], wanted)} if is_its else {}


def _are_copies(given: Sequence[Lines], wanted: Sequence[Lines]) -> bool:
    """Whether each of a recipe's texts is given once, in any order, and no other."""
    return len(given) == len(wanted) and all(any(_is_copy(x, y) for x in given) for y in wanted)


def _is_copy(given: Lines, wanted: Lines) -> bool:
    files, originals = _files(given), _files(wanted)
    if files and isinstance(wanted, Text) and wanted.sacrebleu:
        name = wanted.sacrebleu.partition("/")[0]
        names = re.compile(f"{name}|{name.replace('wmt', 'newstest20')}")
        is_named = all(x.path and names.search(_name(x)) for x in files)
        return is_named and len(files) == (len(wanted.columns) or 2)
    places = {"file", "source", "target"}
    return (
        given.model_dump(exclude=places) == wanted.model_dump(exclude=places)
        and len(files) == len(originals)
        and all(
            x.url in (None, y.url) and _name(x) == _name(y)
            for x, y in zip(files, originals, strict=True)
        )
    )


def _files(text: Lines) -> list[File]:
    sides = [text.source, *text.target] if isinstance(text, Text) else []
    return [file for file in (text.file, *sides) if file]


def _name(file: File) -> str:
    """A file's name when it is unpacked."""
    return COMPRESSED.sub("", PurePath(file.member or file.path or str(file.url)).name)


@cache
def _figures() -> dict[str, Any]:
    return YamlFile(RECIPES / "published.yaml").content


@cache
def _data(recipe: str) -> Data:
    """A recipe's texts. Its subwords are left out, since they may need its preset."""
    data = YamlFile(RECIPES / f"{recipe}.yaml").content["data"]
    return Data.model_validate({key: data[key] for key in data.keys() - {"subwords"}})
