"""Whether a failed job is started again."""

from collections import Counter
from collections.abc import Iterable

from ddrs.experiment.results import StepFolder


class Retries:
    """A fatal error gets no retry, and only failures in a row that saved nothing use them up."""

    def __init__(self, folders: Iterable[StepFolder]) -> None:
        self._saved = {folder: folder.last_saved() for folder in folders}
        self._in_vain: Counter[StepFolder] = Counter()

    def allow(self, folder: StepFolder, retries: int) -> bool:
        """Call it once for each failure."""
        if not retries or folder.fatal_error():
            return False
        before, self._saved[folder] = self._saved.get(folder, 0), folder.last_saved()
        self._in_vain[folder] = 0 if self._saved[folder] > before else self._in_vain[folder] + 1
        return self._in_vain[folder] <= retries
