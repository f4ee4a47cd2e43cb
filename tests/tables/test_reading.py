import gzip
import random
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest

from monai_mammo import InputError
from monai_mammo.tables import csv_text, read_table, reading

CLEAN = "image_id,laterality,label,score\n007,L,1,0.9\n7,R,0,0.25\nNA,L,0,0.125\nZoë,R,1,0.5\n"
EXPECTED = [["007", "7", "NA", "Zoë"], list("LRLR"), [True, False, False, True], [0.9, 0.25, 0.125, 0.5]]


def read(path):
    table = read_table(path, ["label", "score"])
    table.check_unique("image_id")
    columns = table.text("image_id"), table.sides("laterality"), table.labels("label"), table.numbers("score")
    return [column.tolist() for column in columns]


def labelled(yes, no):
    return CLEAN.replace(",1,", f",{yes},").replace(",0,", f",{no},")


SPELLINGS = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "windows": CLEAN.replace("\n", "\r\n"),
    "title": f"Label and score, run 3\n\n,,,\n{CLEAN}\n,,,\nExported from the reading room\n",
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "total": f"{CLEAN}Total,,2,1.775\n",
    "header twice": CLEAN.replace("NA,", "image_id,laterality,label,score\nNA,"),
    "header case": CLEAN.replace("image_id,laterality,label,score", "Image ID,LATERALITY, Label ,Score"),
    "index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.split())),
    "floats": labelled("1.0", "0.0"),
    "exponents": labelled("1E+00", "0.00E+00").replace("0.25", "2.5E-01"),
    "booleans": labelled("TRUE", "false"),
    "words": labelled("Malignant", "benign"),
    "answers": labelled("yes", "No"),
    "sides": CLEAN.replace(",L,", ",left,").replace(",R,", ",RIGHT,"),
    "percent": CLEAN.replace("0.9", "90%").replace("0.125", "12.5 %"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, spelling, encoding):
    (tmp_path / "t.csv").write_bytes(SPELLINGS[spelling].encode(encoding))
    assert read(tmp_path / "t.csv") == EXPECTED


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["synthetic"]}).to_excel(book, sheet_name="cover")
        pd.DataFrame(dict(zip(CLEAN.split()[0].split(","), EXPECTED))).to_excel(book, sheet_name="data", startrow=2)
    assert read(tmp_path / "t.xlsx") == EXPECTED


def test_a_workbook_with_two_such_tables_is_ambiguous(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name in "val", "test":
            pd.DataFrame(dict(zip(CLEAN.split()[0].split(","), EXPECTED))).to_excel(book, sheet_name=name)
    with pytest.raises(ValueError, match="sheets 'val', 'test'"):
        read(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.25", ""), r"t.csv, row 3 \(image_id '7'\): score is empty"),
        ("Title\n\n" + CLEAN.replace("R,0", "R,maybe"), "row 5 .*label is 'maybe'"),
        (CLEAN.replace("NA", "7"), "row 4 .*'7' repeats row 3"),
        (CLEAN.replace("0.25", "0,25"), "row 3: it has more cells"),
        (CLEAN + "last\n", "row 6 .*is empty"),
        (CLEAN.replace(",L,", ",both,"), "not a side"),
        (CLEAN.replace("score", "prob"), "no column 'score'.*prob"),
        (CLEAN.replace("laterality", "Score"), "twice"),
        (CLEAN.replace("NA", '"NA'), "row 4: a quote mark opens here and never closes"),
        ("", "empty"),
    ],
)
def test_a_fault_is_named_with_its_row(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv")


def test_a_thousands_mark_is_read_only_where_something_settles_it(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text('x,y\n"1,500",2.5\n20,3\n')
    assert read_table(path).numbers("x").tolist() == [1500, 20]
    path.write_text('x,y\n"1,500",2\n20,3\n')
    with pytest.raises(InputError, match="row 2: x is '1,500', whose mark may be"):
        read_table(path).numbers("x")


def test_pooled_files_name_the_file_of_a_fault(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(InputError, match="row 2 of .*b.csv .*repeats row 2 of .*a.csv"):
        read([tmp_path / "a.csv", tmp_path / "b.csv"])


def test_text_stays_text_in_a_spreadsheet_and_comes_back_unchanged(tmp_path):
    ids = ["=1+1", "+3", "-2", "@a", "'=x", "'plain", 'a,"b"', "007", "two\nlines"]
    text = csv_text({"=id": ids, "number": [-1.5] * len(ids)})
    assert not any(line[0] in "=+-@" for line in text.split("\r\n")[:-1])
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "t.csv", ["id"])
    assert table.text("id").tolist() == ids and set(table.numbers("number")) == {-1.5}


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_ROWS", 3)
    (tmp_path / "t.csv").write_text(CLEAN * 100, "utf-8")
    with pytest.raises(InputError, match="over the limit of 3 rows"):
        read(tmp_path / "t.csv")


def test_damaged_files_give_a_table_or_a_clear_error(tmp_path):
    rng, path, whole = random.Random(0), tmp_path / "t.csv", 0
    for _ in range(500):
        data = bytearray(rng.choice(list(SPELLINGS.values())).encode(rng.choice(["utf-8", "utf-16"])))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 9)] = bytes(rng.choices(b'",;\n\r\t\0\xff 1.e', k=rng.randint(0, 3)))
        path.write_bytes(data)
        with suppress(InputError):
            whole += len(set(map(len, read(path)))) == 1
    assert 10 < whole < 490


def rows_with_notes(notes, place=3):
    rows = [["image_id", "label", "score"], *([f"i{i}", str(i % 2), f"0.{i}"] for i in range(40))]
    for i, row in enumerate(rows):
        row.insert(place, notes.get(i, "notes" if i == 0 else ""))
    return "".join(",".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize(("later", "closing"), [(6, 'a 5"'), (25, '"dense'), (40, 'a "b')])
def test_stray_quote_marks_do_not_hide_rows(tmp_path, place, later, closing):
    (tmp_path / "t.csv").write_text(rows_with_notes({5: '"large mass', later: closing}, place))
    with pytest.raises(InputError, match="row 6: a quote mark opens here"):
        read_table(tmp_path / "t.csv", ["label"])


@pytest.mark.parametrize("place", range(1, 4))
def test_a_note_of_several_lines_is_one_cell(tmp_path, place):
    notes = {5: '"round, dense, 5 mm, left\nseen in 2019, 2020, 2021, and 2022"', 9: 'a 5" mass', 30: 'a 2" mass'}
    (tmp_path / "t.csv").write_text(rows_with_notes(notes, place))
    assert len(read_table(tmp_path / "t.csv", ["label"])) == 40


def test_cases_called_total_are_kept_or_asked_about(tmp_path):
    path, rows = tmp_path / "t.csv", "id,label,score\n" + "a,0,0.25\nb,1,0.5\n" * 12
    for name in "Total", "total_7", "Total mastectomy of 2019":
        path.write_text(rows + f"{name},1,0.5\n" * 16)
        assert len(read_table(path, ["label"])) == 40
    path.write_text(rows + "total,1,0.5\n")
    with pytest.raises(InputError, match="row 26: it is called 'total', but does not hold the totals"):
        read_table(path, ["label"])
    path.write_text(rows + "Total,12,0.375\n")
    assert len(read_table(path, ["label"])) == 24


@pytest.mark.parametrize(
    "cell",
    [
        "tensor({})",
        "tensor([{}], device='cuda:0', dtype=torch.float16)",
        "metatensor({}, grad_fn=<SigmoidBackward0>)",
        "[{}]",
        "[[{}]]",
        "({},)",
        "[tensor({}, device='cuda:1')]",
        "np.float32({})",
        "array([{}], dtype=float32)",
    ],
)
def test_cells_as_python_prints_them(cell):
    table = read_table({"label": [cell.format(y) for y in ("1.", 0)], "score": [cell.format(p) for p in (0.75, 1e-5)]})
    assert table.labels("label").tolist() == [True, False] and table.numbers("score").tolist() == [0.75, 1e-5]


@pytest.mark.parametrize(
    "cell", ["[{}, {}]", "[{} {}]", "tensor([{}, {}], device='cuda:0')", "[np.float64({}), np.float64({})]"]
)
def test_cells_that_hold_lists(cell):
    table = read_table({"score": [cell.format(0.25, 0.75), cell.format(-1, 2)], "odd": [cell.format(1, 2), "[1]"]})
    assert table.numbers("score", flat=False).tolist() == [[0.25, 0.75], [-1, 2]]
    with pytest.raises(InputError, match="row 0: .*one number is needed"):
        table.numbers("score")
    with pytest.raises(InputError, match=r"row 1: odd is '\[1\]', but the first row holds 2"):
        table.numbers("odd", flat=False)


def test_lists_of_tensors_that_numpy_cannot_read():
    import torch

    # NumPy refuses these as it refuses a tensor on a GPU.
    scores = list(torch.tensor([0.25, 0.5], dtype=torch.bfloat16, requires_grad=True))
    for source in (
        {"score": scores},
        [{"score": score} for score in scores],
        pd.DataFrame({"score": np.fromiter(scores, dtype=object)}),
    ):
        assert read_table(source).numbers("score").tolist() == [0.25, 0.5]


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet"])
def test_compressed_files(tmp_path, name):
    frame = pd.DataFrame(dict(zip(CLEAN.split()[0].split(","), EXPECTED)))
    if name.endswith("parquet"):
        pytest.importorskip("pyarrow")
    (frame.to_csv if name.endswith("gz") else frame.to_parquet)(tmp_path / name)
    assert read(tmp_path / name) == EXPECTED
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-20])
    with pytest.raises(InputError, match="not a readable"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("cells", "message"), [(["XFD1048576"], "stray cells"), ([f"XFD{i}" for i in range(1, 999)], "lie far")]
)
def test_far_cells_in_a_workbook_are_refused(tmp_path, cells, message):
    book = openpyxl.Workbook()
    for row in CLEAN.split():
        book.active.append(row.split(","))
    for cell in cells:
        book.active[cell] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.xlsx")


def test_files_that_expand_too_far_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", b" " * (11 << 20))
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b" " * (11 << 20)))
    for name in "t.xlsx", "t.csv.gz":
        with pytest.raises(InputError, match="expands to over 10 MB"):
            read(tmp_path / name)


def test_a_header_with_thousands_of_commas(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(CLEAN.replace("score", "score" + "," * 50_000), "utf-8")
    assert read(path) == EXPECTED
    path.write_text(CLEAN.replace("score", "score" + "," * 50_000 + "x"), "utf-8")
    with pytest.raises(InputError, match="limit of 5,000 columns"):
        read(path)
    path.write_text("label,score" + "," * 4000 + "x\n" + "1,0.5\n" * 10_000)
    with pytest.raises(InputError, match="far shorter than the header"):
        read(path)


def test_valid_utf_8_is_never_read_as_another_encoding(tmp_path):
    (tmp_path / "t.csv").write_text("site,label\n" + "hospital,1\n" * 20 + "Ã©乳腺,0\n", "utf-8")
    assert read_table(tmp_path / "t.csv").text("site")[-1] == "Ã©乳腺"


def test_a_remark_beside_the_table_and_a_far_empty_cell_do_no_harm(tmp_path):
    book = openpyxl.Workbook()
    for row in [["label", "score"], *[[1, 0.5]] * 200]:
        book.active.append(row)
    book.active["F150"], book.active["XFD1048576"].number_format = "check this", "0.0"
    book.save(tmp_path / "t.xlsx")
    assert len(read_table(tmp_path / "t.xlsx", ["label"])) == 200
