"""Headless Chromium. Run this module to draw the README's picture again: `python -m tests.report.browser`."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from monai_mammo.report.page import render
from tests.report.cases import IDS, LABELS, scored, synthetic

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def chromium(page, *options):
    """What Chromium prints when it opens this HTML."""
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []  # else it will not start
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "page.html")
        path.write_text(page, encoding="utf-8")
        command = [CHROMIUM, *FLAGS.split(), *as_root, f"--user-data-dir={folder}/profile", *options, path.as_uri()]
        return subprocess.run(command, capture_output=True, check=True, encoding="utf-8", timeout=120).stdout


if __name__ == "__main__":
    result = scored(synthetic(*IDS, *LABELS, patients=1000), "screening", bootstrap=2000)
    result.notes.append("these predictions are synthetic, and show no model's performance.")
    picture = Path(__file__).parents[2] / "docs/images/report.png"
    chromium(render(result), "--hide-scrollbars", "--window-size=1120,1130", f"--screenshot={picture}")
