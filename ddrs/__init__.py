"""One-pass translation by diverse distillation and reference selection (Shao et al., 2022)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ddrs.errors import UserError

if TYPE_CHECKING:
    from ddrs import loss, pipeline
    from ddrs.decode.translator import Translator
    from ddrs.model.transformer import Transformer
    from ddrs.text.layer import Translation

__all__ = ["Transformer", "Translation", "Translator", "UserError", "loss", "pipeline"]
__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    # On first use, so that `import ddrs.loss` needs torch alone and `import ddrs` not even that.
    if name == "Translator":
        return import_module("ddrs.decode.translator").Translator
    if name == "Translation":
        return import_module("ddrs.text.layer").Translation
    if name == "Transformer":
        return import_module("ddrs.model.transformer").Transformer
    if name in ("loss", "pipeline"):
        return import_module(f"ddrs.{name}")
    raise AttributeError(f"module 'ddrs' has no attribute {name!r}")
