"""A user's shell command that translates standard input, line for line."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile

from ddrs.errors import UserError
from ddrs.formats.read import Row
from ddrs.machine import VISIBLE, available_cores
from ddrs.processes import end_with_parent
from ddrs.teachers.system import Sources, System
from ddrs.text.symbols import SPECIALS, UNKNOWN

LAST_BYTES = 400  # of its messages, to show when it fails
MARKS, MOST_MARKED = {"@@ ", "\u2581"}, 0.1  # of subwords, and the share of lines that may have one


@dataclass
class CommandSystem(System):
    """Environment variables tell it the conditions. Following them is up to the command."""

    command: str
    directory: Path
    count: int = 1  # the lines that it writes for each

    def translate(self, lines: Sequence[str]) -> list[Row]:
        """The command gets no blank line, and no character that any tool takes for a line's end."""
        sources = [" ".join(line.split()) for line in lines]
        given = [f"{line}\n" for line in sources if line]
        written = self._run("".join(given).encode()) if given else []
        if len(written) != len(given) * self.count:
            raise UserError(
                f"`{self.command}` wrote {len(written)} lines for {len(given)}: it must write "
                f"{self.count if self.count > 1 else 'one'} for each, "
                "and its other messages to standard error"
            )
        output, rows = iter(written), list[Row]()
        for number, source in enumerate(sources, 1):
            own = islice(output, self.count) if source else [b""] * self.count
            try:
                rows.append(tuple(x.decode("utf-8-sig").rstrip("\r\n") for x in own))
            except UnicodeDecodeError:
                raise UserError(f"line {number} of `{self.command}` is not UTF-8") from None
        return rows

    def distil(self, sources: Sources) -> list[list[list[int]]]:
        """A line with subword marks or <unk> gives no reference."""
        references, marked = list[list[list[int]]](), 0
        for source, row in zip(sources.lines, self.translate(sources.lines), strict=True):
            references.append([])
            for line in row:
                marks = {x for x in (*MARKS, SPECIALS[UNKNOWN]) if x in line and x not in source}
                marked += bool(marks & MARKS)
                references[-1].append([] if marks else sources.encode_reference(source, line))
        if marked > MOST_MARKED * len(references) * self.count:
            raise UserError(f"`{self.command}` writes subword marks: have it take them out")
        return references

    def _environment(self) -> dict[str, str]:
        told = {
            "DDRS_DEVICE": self.device,
            "DDRS_THREADS": str(self.conditions.threads or available_cores()),
            "DDRS_BATCH_SIZE": str(self.conditions.batch_size),
        }
        return os.environ | told | ({VISIBLE: ""} if self.device == "cpu" else {})

    def _run(self, text: bytes) -> list[bytes]:
        with TemporaryFile() as sources, TemporaryFile() as output, TemporaryFile() as messages:
            sources.write(text)
            sources.seek(0)
            with subprocess.Popen(
                ["bash", "-o", "pipefail", "-c", self.command],
                stdin=sources,
                stdout=output,
                stderr=messages,
                cwd=self.directory,
                env=self._environment(),
                start_new_session=True,
                preexec_fn=end_with_parent,
            ) as process:
                try:
                    status = process.wait()
                finally:  # a job that is stopped leaves none of a pipeline behind
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
            if status:
                messages.seek(max(0, messages.seek(0, os.SEEK_END) - LAST_BYTES))
                last = " ".join(messages.read().decode(errors="replace").split()) or "no message"
                raise UserError(f"`{self.command}` ended with status {status}: {last}")
            output.seek(0)
            return output.readlines()
