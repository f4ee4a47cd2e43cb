"""Failures, kills, second runs and several processes."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest

from monai_mammo import load_datalist
from monai_mammo.cli import main
from monai_mammo.imaging.processes import run_jobs
from tests.preparing.conftest import contents, write_export


def prepare(source, output, *flags):
    return main(["prepare", str(source), "-o", str(output), "--size", "32", *flags])


def times(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "images").iterdir()}


def test_unreadable_files_are_listed_and_the_rest_is_prepared(export, tmp_path, capsys):
    cut = export / "Roe_Jane_1" / "1-1.dcm"
    whole = cut.read_bytes()
    cut.write_bytes(whole[: len(whole) // 2])
    (export / "empty.dcm").touch()
    assert prepare(export, tmp_path / "out") == 1
    errors = capsys.readouterr().err
    assert re.search(f"{re.escape(str(cut))}: .*truncated", errors) and "empty.dcm: the file is empty" in errors
    assert len(load_datalist("csv", tmp_path / "out")) == 3

    cut.write_bytes(whole)
    (export / "empty.dcm").unlink()
    assert prepare(export, tmp_path / "out") == 0
    assert "4 images, of which 3 were done already" in capsys.readouterr().out


def test_only_what_has_changed_is_prepared_again(export):
    out = export / "prepared"  # inside the source, where the second run must not take it for input
    assert prepare(export, out) == 0
    before, files = times(out), contents(out)
    first, second, *others = sorted(before)
    (out / "images" / first).unlink()
    (out / "images" / second).write_bytes(files[f"images/{second}"][:-20])
    (out / "images" / f".{first}.0123abcd.tmp").write_bytes(b"half a file")
    assert prepare(export, out) == 0
    assert contents(out) == files
    assert all(times(out)[name] == before[name] for name in others)

    source = export / "Roe_Jane_0" / "1-1.dcm"
    source.write_bytes(source.read_bytes()[:-30_000] + bytes(30_000))
    os.utime(source, (0, 0))  # as after copying an older version
    assert prepare(export, out) == 0
    assert sum(data != files[name] for name, data in contents(out).items() if name.startswith("images")) == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps no time of the last change of a file's status")
def test_a_change_in_the_middle_of_a_file_with_an_old_date_is_noticed(tmp_path):
    write_export(tmp_path / "export", 1, (400, 320))
    assert prepare(tmp_path / "export", tmp_path / "out") == 0
    before = contents(tmp_path / "out" / "images")
    (source,) = tmp_path.glob("export/*/*.dcm")
    data = source.read_bytes()
    source.write_bytes(data[:100_000] + b"\xff\x0f" * 20_000 + data[140_000:])
    os.utime(source, (0, 0))
    assert prepare(tmp_path / "export", tmp_path / "out") == 0
    assert contents(tmp_path / "out" / "images") != before


@pytest.mark.parametrize("name", ["manifest.csv", "prepare.json", "image"])
def test_a_users_file_is_never_replaced(export, tmp_path, name, capsys):
    out = tmp_path / "out"
    assert prepare(export, out) == 0
    path = next((out / "images").iterdir()) if name == "image" else out / name
    mine = path.read_bytes().replace(b"image_id", b"my_column") if name == "manifest.csv" else b"mine"
    path.write_bytes(mine)
    assert prepare(export, out, "--overwrite") == 1
    assert path.read_bytes() == mine
    assert str(path) in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"), [(["--size", "48"], "size 32, not 48"), (["--key-file", "other.key"], "another key")]
)
def test_other_work_needs_another_folder_or_overwrite(export, tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    assert prepare(export, "out") == prepare(export, "fresh", *flags) == 0
    before = contents(tmp_path / "out")
    assert prepare(export, "out", *flags) == 1
    assert message in capsys.readouterr().err
    assert contents(tmp_path / "out") == before
    assert prepare(export, "out", *flags, "--overwrite") == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


def crash_on_three(number):
    return os._exit(1) if number == 3 else -number


def test_a_crash_costs_only_the_job_that_caused_it():
    assert dict(run_jobs(crash_on_three, range(12), 2)) == {n: None if n == 3 else -n for n in range(12)}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A command, but for its output folder, and the files that it writes when nothing goes wrong."""
    root = tmp_path_factory.mktemp("unbroken")
    write_export(root / "export", 24)
    command = ["prepare", str(root / "export"), "--size", "512", "-o"]
    assert main([*command, str(root / "out")]) == 0
    return command, contents(root / "out")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGKILL")
def test_a_run_that_is_killed_ends_with_the_same_files(unbroken, tmp_path):
    command, expected = unbroken
    words = [sys.executable, "-m", "monai_mammo", *command, tmp_path]
    with subprocess.Popen(words, stderr=subprocess.PIPE) as process:
        while len(list(tmp_path.glob("images/*.png"))) < 6 and process.poll() is None:
            time.sleep(0.001)
        process.kill()
        process.communicate(timeout=60)  # the pipe closes only when the workers have gone too
    assert process.returncode == -signal.SIGKILL
    assert main([*command, str(tmp_path)]) == 0
    assert contents(tmp_path) == expected


@pytest.mark.slow
def test_torchrun_shares_the_work(unbroken, tmp_path):
    command, expected = unbroken
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    words = [*launch, "--nproc-per-node=2", "-m", "monai_mammo", *command, tmp_path]
    done = subprocess.run(words, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    assert "rank 1: 100%" in done.stderr and "12/12" in done.stderr
    assert contents(tmp_path) == expected
