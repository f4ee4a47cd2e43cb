from benchmarks import page
from benchmarks.timing import Row


def test_a_row_shows_the_ratio_and_marks_a_miss():
    assert page.line(Row("AUC", "small", 0.002, "peer", 0.05)) == "| AUC | small | 2 ms | peer | 50 ms | 25x | 2x |"
    assert page.line(Row("AUC", "large", 2.0, "peer", 3.0)) == "| AUC | large | 2 s | peer | 3 s | **1.5x** | 2x |"


def test_writing_one_group_keeps_the_others(tmp_path):
    path = tmp_path / "timings.md"
    for group, text in ("masks", "old"), ("loading", "kept"), ("masks", "new"):
        page.replace_section(path, group, text)
    assert path.read_text() == page.INTRODUCTION + "\n## loading\n\nkept\n\n## masks\n\nnew\n"
