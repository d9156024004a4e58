"""ddrs.h in ctypes, which releases the GIL for every call."""

import ctypes
import weakref
from array import array
from collections.abc import Mapping, Sequence
from ctypes import POINTER, byref, c_char_p, c_double, c_float, c_int32, c_int64, c_void_p
from functools import cache
from itertools import accumulate, chain, count, pairwise, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ddrs.decode.lm.table import SLOT
from ddrs.decode.native.build import SOURCES, library_name
from ddrs.decode.prefix_search import CANDIDATES, PrefixSearch
from ddrs.decode.strategy import Strategy
from ddrs.model.folder import Blueprint, FeatureWeights

CANDIDATE = np.dtype([("logit", np.float32), ("id", np.int32)])
TYPES = np.float32, np.int8, np.int32
Fetch = ctypes.CFUNCTYPE(c_void_p, c_char_p, ctypes.c_int, c_int64, c_int64)


class NativeError(Exception):
    """The library has refused what it was given."""


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class Shape(ctypes.Structure):
    _fields_ = _fields(
        (c_int32, "source_vocabulary vocabulary max_length width heads feedforward"),
        (c_int32, "encoder_layers decoder_layers frames_per_token local_mixing"),
        (c_int32, "pre_norm gelu split autoregressive max_output writes_unknown"),
    )


class Lm(ctypes.Structure):
    _fields_ = _fields((c_void_p, "slots"), (c_int64, "size"), (c_int32, "order compact"))


class Features(ctypes.Structure):
    _fields_ = _fields(
        (c_double, " ".join(FeatureWeights.model_fields)),
        (c_void_p, "shapes surprisals links chances"),
        (c_int32, "vocabulary per_token"),
    )


class Search(ctypes.Structure):
    _fields_ = _fields(
        (c_int32, "beam candidates"),
        (c_float, "blank_penalty margin"),
        (c_double, "share alpha beta"),
        (Lm, "lm"),
        (c_float, "length_penalty"),
        (Features, "features"),
    )


class ShortlistSize(ctypes.Structure):
    _fields_ = _fields((c_int32, "used frequent per_token"))


class Batch(ctypes.Structure):
    _fields_ = _fields(
        (c_int64, "sentences source_size output_size"),
        (c_void_p, "source source_lengths output output_lengths log_probs lattices"),
    )


@cache
def library() -> ctypes.CDLL:
    if not (file := SOURCES / library_name()).exists():
        raise ModuleNotFoundError(f"{file} was not compiled", name="the compiled library")
    loaded = ctypes.CDLL(str(file))
    loading = [POINTER(Shape), POINTER(ShortlistSize), POINTER(Search), c_char_p, Fetch, c_void_p]
    signatures: dict[str, list[Any]] = {
        "ddrs_path": [c_int32],
        "ddrs_load": loading,
        "ddrs_translate": [c_void_p, POINTER(Batch), c_int32],
        "ddrs_search": [POINTER(Search), *[c_void_p, c_int32] * 2, c_void_p, c_void_p],
    }
    for name, arguments in signatures.items():
        getattr(loaded, name).argtypes, getattr(loaded, name).restype = arguments, c_char_p
    loaded.ddrs_free.argtypes, loaded.ddrs_free.restype = [c_void_p], None
    return loaded


def paths() -> list[str]:
    """The instruction sets that this CPU can run, fastest first."""
    return [name.decode() for name in takewhile(bool, map(library().ddrs_path, count()))]


class Model:
    """Several threads may share one."""

    def __init__(
        self,
        blueprint: Blueprint,
        weights: Mapping[str, NDArray[Any]],
        strategy: Strategy,
        path: str,
    ) -> None:
        self._strategy = strategy  # the library reads its LM in place
        shape = blueprint.architecture
        self._order = -1 if shape.right_to_left and shape.traits.autoregressive else 1
        self._room = blueprint.output_limit
        if shape.traits.has_frames:
            self._room = lambda source_length: shape.frames_per_token * (source_length + 2)
        arrays, size = dict(weights), ShortlistSize()
        if shortlist := strategy.shortlist:
            arrays |= vars(shortlist)
            size = ShortlistSize(True, len(shortlist.frequent), shortlist.translations.shape[-1])
        arrays = {name: np.require(x, requirements=["C", "A"]) for name, x in arrays.items()}

        def fetch(name: bytes, kind: int, rows: int, columns: int) -> int | None:
            x = arrays.get(name.decode())
            if x is None or x.dtype != TYPES[kind] or (*x.shape, 1)[:2] != (rows, columns):
                return None
            return x.ctypes.data if x.size == rows * columns else None

        self._handle = c_void_p()
        search = _search(strategy) if shape.traits.has_frames else _beam_search(strategy)
        settings = _shape(blueprint), size, search, path.encode()
        _check(library().ddrs_load(*settings, Fetch(fetch), byref(self._handle)))
        # Not at exit, when a thread may still be translating.
        weakref.finalize(self, library().ddrs_free, self._handle).atexit = False

    def translate(
        self,
        sources: Sequence[list[int]],
        threads: int = 1,
        log_probs: NDArray[np.float32] | None = None,
        lattices: NDArray[Any] | None = None,
    ) -> list[list[int]]:
        """Translate, and fill in any [sentences] `log_probs` and [frames, C] `lattices`."""
        source, lengths = array("i", list(chain(*sources))), array("i", map(len, sources))
        frames = sum(map(self._room, lengths))
        output, sizes = array("i", bytes(4 * frames)), lengths[:]
        buffers = (x.buffer_info()[0] for x in (source, lengths, output, sizes))
        batch = Batch(len(lengths), len(source), frames, *buffers)
        if log_probs is not None:
            batch.log_probs = _address(log_probs, np.dtype(np.float32), len(lengths))
        if lattices is not None:
            batch.lattices = _address(lattices, CANDIDATE, frames, CANDIDATES)
        _check(library().ddrs_translate(self._handle, batch, threads))
        spans = pairwise(accumulate(sizes, initial=0))
        return [output[a:b][:: self._order].tolist() for a, b in spans]


def search(strategy: Strategy, lattice: NDArray[Any], source: Sequence[int] = ()) -> list[int]:
    """The library's search alone, over [frames, candidates] in falling order."""
    settings, output, length = _search(strategy), np.empty(len(lattice), np.int32), c_int32()
    given = _address(lattice, CANDIDATE, len(lattice), settings.candidates), len(lattice)
    ids = array("i", source)
    _check(
        library().ddrs_search(
            settings, *given, *ids.buffer_info(), output.ctypes.data, byref(length)
        )
    )
    return output[: length.value].tolist()


def _shape(blueprint: Blueprint) -> Shape:
    shape = blueprint.architecture
    frames = shape.frames_per_token if shape.traits.has_frames else 1
    split = shape.traits.has_frames and shape.decoder_input == "split"
    return Shape(
        blueprint.source_vocabulary or blueprint.vocabulary,
        blueprint.vocabulary,
        blueprint.max_length,
        *(shape.width, shape.heads, shape.feedforward),
        *(shape.encoder_layers, shape.decoder_layers, frames, shape.local_mixing),
        *(shape.norm == "pre", shape.activation == "gelu", split),
        *(shape.traits.autoregressive, blueprint.max_output or 0, blueprint.writes_unknown),
    )


def _search(strategy: Strategy) -> Search:
    if not (prefix := strategy.prefix_search):
        return Search(0, CANDIDATES, strategy.blank_penalty, np.inf)
    slots, compact = prefix.lm.slots, prefix.lm.compact
    address = _address(slots, slots.dtype if compact else SLOT, len(slots))
    lm = Lm(address, len(slots), prefix.lm.order, compact)
    beam = min(prefix.beam, 2**31 - 1)  # ctypes would wrap it round
    search = Search(
        beam, prefix.candidates, 0, prefix.margin, prefix.share, prefix.alpha, prefix.beta, lm
    )
    if features := prefix.features:
        size = features.links.shape
        search.features = Features(
            *vars(features.weights).values(),
            _address(features.shapes, np.dtype(np.uint8), size[0]),
            _address(features.surprisals, np.dtype(np.float32), size[0]),
            _address(features.links, np.dtype(np.int32), *size),
            _address(features.chances, np.dtype(np.float32), *size),
            *size,
        )
    return search


def _beam_search(strategy: Strategy) -> Search:
    """An autoregressive search, with the prefix search's fields for the beam and the LM."""
    weighted = PrefixSearch(
        strategy.decoding.beam, **vars(strategy.fusion) if strategy.fusion else {}
    )
    search = _search(Strategy(prefix_search=weighted))
    search.length_penalty = strategy.decoding.length_penalty
    return search


def _address(x: NDArray[Any], dtype: np.dtype[Any], *shape: int) -> int:
    if (x.dtype, x.shape) != (dtype, shape) or not x.flags.c_contiguous:
        raise NativeError(f"expected {list(shape)} of {dtype}, not {list(x.shape)} of {x.dtype}")
    return x.ctypes.data


def _check(error: bytes | None) -> None:
    if error:
        raise NativeError(error.decode())
