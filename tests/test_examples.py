"""Every public name has an example in its docstring, and the example runs."""

import doctest
import importlib.util
from pathlib import Path

import pytest

import monai_mammo as mm

NEEDS = {"PretrainedEncoder": "transformers", "MammoCallback": "lightning"}


@pytest.mark.filterwarnings("ignore::monai_mammo.MammoWarning")
@pytest.mark.parametrize("name", mm.__all__)
def test_the_example_runs(name, tmp_path, monkeypatch):
    if name in NEEDS and not importlib.util.find_spec(NEEDS[name]):
        pytest.skip(f"{NEEDS[name]} is not installed")
    monkeypatch.chdir(tmp_path)
    runner, report = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE), []
    for example in doctest.DocTestFinder().find(getattr(mm, name), name, globs={}):
        runner.run(example, out=report.append)
    assert runner.tries, "the docstring has no example"
    assert not runner.failures, "".join(report)


def test_the_api_reference_has_every_public_name():
    lines = (Path(__file__).parents[1] / "docs/reference/api.md").read_text("utf-8").splitlines()
    assert sorted(line.rpartition(".")[2] for line in lines if line.startswith(":::")) == sorted(mm.__all__)
