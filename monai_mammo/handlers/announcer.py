"""Print and store a benchmark's results, on one rank only."""

import warnings
from pathlib import Path

from monai_mammo.collect.collector import Collector
from monai_mammo.collect.ranks import rank
from monai_mammo.errors import MammoWarning
from monai_mammo.evaluation.result import Result
from monai_mammo.report.output import OutputFolder


def named_values(result: Result, prefix: str) -> dict[str, tuple[str, float]]:
    """Each value under `<prefix><protocol>_<measure>`, with the name of its measure."""
    return {
        f"{prefix}{protocol.name}_{name}": (name, section.estimates[name].value)
        for section in result.sections
        for protocol in section.protocols
        for name in protocol.measures
    }


class Announcer:
    """Rank 0 prints, and the first rank that was given a folder writes. The arguments are `MammoBenchmark`'s."""

    def __init__(
        self, collector: Collector, output_dir: str | Path | None, report: bool | None, verbose: bool | None, title: str
    ) -> None:
        self._collector, self._title = collector, title
        self._report, self._verbose = report is None or bool(report), verbose is None or bool(verbose)
        self.folder = None if output_dir is None else Path(output_dir).expanduser().resolve()
        self._files = None if self.folder is None else OutputFolder(self.folder)
        self._stored: Result | None = None
        collector.has_folder = self.folder is not None

    def check_folder(self) -> None:
        """Fail now if the files could not be written, or would replace the user's."""
        if self._files and (rank() == self._collector.writer or not self._collector.shared):
            self._files.check(self._report)

    def announce(self, result: Result, when: str = "") -> None:
        """`when` names the stage or the epoch, for the line above the tables."""
        if self._verbose and (rank() == 0 or not self._collector.shared):
            title = ", ".join(filter(None, [self._title.strip("_/ "), when]))
            print(f"[{title}]\n" * bool(title) + str(result), flush=True)
        if self._files and rank() == self._collector.writer:
            self._files.save(result)
            self._stored = result
            if self._report:
                self.write_report()

    def write_report(self) -> None:
        if not (self._files and self._stored is not None):
            return
        try:
            self._files.write_report(self._stored)
        except Exception as error:  # Whatever went wrong with a page, the run and its predictions matter more.
            advice = f"Make it with: monai-mammo score {self._files.predictions} --report report.html"
            warnings.warn(f"no report was written ({error!r}). {advice}", MammoWarning, stacklevel=2)
