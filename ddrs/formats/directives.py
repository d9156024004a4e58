"""The directives of format strings, which a program fills in and a translation must not change."""

import re

PERCENT = (
    r"%(?:\(\w++\)|<\w++>|[0-9]++(?:\$|:(?=[-.\w])))?+[-+#',(^_{space}]*+[0-9*$]*+"
    r"(?:\.[0-9*$]++|\.(?=[efgs]))?+[hlLqzjt]*+(?:<\w++>|[A-Za-z%@<>])?+"
)
BRACES = r"[%$]?\{[^{}]*+\}|[{}]"
# The branches of an ICU message are text, so only its arguments and its braces count.
ICU = re.compile(r"\{\s*+\w++\s*+,\s*+(?:plural|select|selectordinal)\s*+,")
ICU_BRACES = rf"{ICU.pattern}|[{{}}]"
DOLLAR = r"\$[(\[]?[A-Za-z_]\w*+"
NUMBERED = r"%L?(?:[0-9]{1,2}|n)"  # Qt and KDE
TILDE = r"~[0-9,:@#v]*+.?"  # Lisp and Scheme
# Where no flag names a format, a percent sign may be prose, as in `5% off`, or start a name.
UNFLAGGED = (
    rf"%[A-Z_]\w++|(?<![0-9])(?=%[^\s%]{{0,20}}?[A-Za-z@]|%[1-9]\b){PERCENT.format(space='')}"
)
IN_ORDER = re.compile(r"%[^$:({<%]*(?:[a-z@]|(?<![A-Z_])[A-Z]|<PRI\w+>)|\{([:!].*)?\}|~.*")


def directives(text: str, flags: frozenset[str]) -> list[str]:
    """A text's format directives: the positional ones in order, and then the others, sorted."""
    formats = {x for x in flags if x.endswith("-format") and not x.startswith("no-")}
    kinds = [ICU_BRACES if ICU.search(text) else BRACES]
    if formats & {"lisp-format", "scheme-format"}:
        kinds.append(TILDE)
    elif any(x.startswith(("qt-", "kde-")) for x in formats):
        kinds.append(NUMBERED)
    elif any(not re.search("brace|^(java|csharp|sh|rust|icu-message)-format", x) for x in formats):
        kinds.append(PERCENT.format(space=" "))
    found = re.findall("|".join([*kinds, UNFLAGGED, DOLLAR]), text, re.ASCII)
    return sorted(found, key=lambda x: "" if IN_ORDER.fullmatch(x) else x)
