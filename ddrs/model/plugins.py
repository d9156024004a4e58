"""A class in a user's file. Errors in it are reported with their line."""

import json
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import Tensor, nn

from ddrs.errors import UserError


@dataclass(frozen=True)
class UserClass:
    path: Path
    name: str
    code: bytes  # read once, since the file may be edited while a model trains
    arguments: str = ""  # the config's, as JSON

    @classmethod
    def read(cls, path: Path, call: str) -> "UserClass":
        """Read a plug-in's file.

        `call` is the class's name, with any arguments after it.
        """
        name, brace, rest = call.partition("{")
        try:
            return cls(path, name, path.read_bytes(), brace + rest)
        except OSError as error:
            raise UserError(f"cannot read {path}, which holds {name}: {error.strerror}") from None

    def build(self, *arguments: object) -> Any:
        """Run the file, and return an instance."""
        module = ModuleType(f"ddrs_plugin_{abs(hash(self))}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module  # where dataclasses look for it
        with self.running():
            exec(compile(self.code, self.path, "exec"), vars(module))
        if not isinstance(found := getattr(module, self.name, None), type):
            raise UserError(f"{self.path} defines no class {self.name}")
        with self.running():
            return found(*arguments, **json.loads(self.arguments or "{}"))

    def module(self, *arguments: object) -> nn.Module:
        if not isinstance(built := self.build(*arguments), nn.Module):
            raise self.fault("must be a subclass of torch.nn.Module")
        return built

    def states(self, own: nn.Module, shape: list[int], *inputs: object) -> Tensor:
        """Call the user's module, and check the shape of what it returns."""
        with self.running():
            x = own(*inputs)
        if not isinstance(x, Tensor) or list(x.shape) != shape:
            raise self.fault(f"must return a tensor of {shape}, not {described(x)}")
        return x

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            text = " ".join(str(error).split())
            if isinstance(error, MemoryError) or "out of memory" in text or "allocate mem" in text:
                raise  # training has advice for these
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
            if isinstance(error, SyntaxError) and error.filename == str(self.path):
                lines, text = [error.lineno], error.msg
            place = f"line {lines[-1]}" if lines else f"calling {self.name}"
            raise UserError(f"{self.path}, {place}: {type(error).__name__}: {text}") from None

    def fault(self, what: str) -> UserError:
        return UserError(f"{self.path}: {self.name} {what}")


def described(value: Any) -> str:
    """What a plug-in returned, for a message."""
    return str(list(value.shape)) if hasattr(value, "shape") else f"a {type(value).__name__}"


def sentence_losses(code: UserClass, loss: object, sentences: int) -> Tensor:
    """Check what a user's loss returned."""
    if not isinstance(loss, Tensor) or loss.shape != (sentences,):
        wanted = f"a loss for each sentence, [B] = [{sentences}]"
        raise code.fault(f"must return {wanted}, not {described(loss)}")
    if not loss.requires_grad:
        raise code.fault("returns a loss with no gradient: compute it from the model's output")
    return loss
