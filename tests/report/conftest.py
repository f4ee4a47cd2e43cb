import pytest

from monai_mammo.report import drawing


@pytest.fixture
def undrawn(monkeypatch):
    """Pages with empty pictures, for the tests of their text. Drawing takes longer than all the rest of a page."""
    monkeypatch.setattr(drawing, "inline_svg", lambda plot, name: ("", []))
