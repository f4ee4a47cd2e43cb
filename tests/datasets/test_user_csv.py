import json
import re

import pytest

from monai_mammo import InputError, MammoWarning, load_datalist
from monai_mammo.cli import main


def read(folder, text, *args, **options):
    (folder / "cases.csv").write_text(text)
    return load_datalist("csv", folder / "cases.csv", *args, check_files=False, **options)


def test_a_manifest_with_added_rows_keeps_each_patient_in_one_split(tmp_path):
    rows = [f"{n}.png,0,p{n % 6},{n if n < 8 else ''},{{}}" for n in range(12)]
    (tmp_path / "manifest.csv").write_text("\n".join(["image,label,patient_id,split_order,geometry", *rows]))
    items = load_datalist("csv", tmp_path, check_files=False)
    assert len({(item["patient_id"], item["split"]) for item in items}) == 6


def test_codes_and_columns_are_read_as_people_type_them(tmp_path):
    rows = "image,label,patient_id,ImageLaterality,ViewPosition,split\na,0,1,L,cc.,Training.\nb,1,2,R,ＭＬＯ,ｔｅｓｔ\n"
    (tmp_path / "cases.csv").write_text(rows + "c,0,3,L,CC,val\n", encoding="utf-8")
    items = load_datalist("csv", tmp_path / "cases.csv", check_files=False)
    found = [(item["laterality"], item["view"], item["split"]) for item in items]
    assert found == [("L", "CC", "train"), ("R", "MLO", "test"), ("L", "CC", "val")]


def test_columns_in_the_spellings_that_people_use(tmp_path):
    text = (
        "File;Label;Patient ID;Laterality;Mask;Breast Density\n"
        'a\\1.png;Malignant;007;left;"m/1.png; m/2.png";C\n/b/2.png;benign;7;R;empty;A\n3.png;0;NA;;None;\n'
    )
    with pytest.warns(MammoWarning, match="'007' and '7'"):
        one, two, three = read(tmp_path, text)
    assert (one["image"], two["image"]) == (f"{tmp_path}/a/1.png", "/b/2.png")
    assert [(i["label"], i["patient_id"], i["laterality"]) for i in (one, two, three)] == [
        (1, "007", "L"),
        (0, "7", "R"),
        (0, "NA", ""),
    ]
    assert json.loads(one["mask"]) == [f"{tmp_path}/m/1.png", f"{tmp_path}/m/2.png"]
    assert (two["mask"], three["mask"], one["breast_density"]) == ("[]", "null", "C")


def test_classes_by_rule(tmp_path):
    items = read(tmp_path, "image,label\na,4.0\nb,2\nc,5\nd,4C\n", label="label=4,5")
    assert [item["label"] for item in items] == [1, 0, 1, 1]


def test_an_accent_in_two_encodings_is_one_patient(tmp_path):
    items = read(tmp_path, "image,label,patient_id\na,1,\xe91\nb,1,e\u03011\n")
    assert {item["patient_id"] for item in items} == {"\xe91"}


def test_items_name_no_person(tmp_path):
    header = "image,label,Subject ID,Side,Name of patient,Social Security Number,Nachname,Age,Scanner Model\n"
    text = header + "Roe/cc.dcm,1,p,Right,Roe,078-05,Roe,50,A\nDoe/cc.dcm,0,q,L,Doe,219-09,Doe,61,B\n"
    items = read(tmp_path, text)
    assert [(i["patient_id"], i["laterality"], i["age"]) for i in items] == [("p", "R", "50"), ("q", "L", "61")]
    assert len({item["image_id"] for item in items}) == 2
    assert not re.search("Roe|Doe|078-05|scanner", str([item | {"image": ""} for item in items]))
    named = read(tmp_path, text, columns=["scanner model"])
    assert named == [item | {"scanner_model": model} for item, model in zip(items, "AB")]


def test_the_command_writes_only_known_and_named_columns(tmp_path):
    rows = "".join(f"{n}.dcm,{n % 2},{n},Roe,Leeds\n" for n in range(10))
    (tmp_path / "cases.csv").write_text(f"image,label,patient_id,Nachname,town\n{rows}")
    output = tmp_path / "list.json"
    assert main(["datalist", "csv", str(tmp_path), "--no-check-files", "--columns", "town", "-o", str(output)]) == 0
    assert (output.read_text().count("Leeds"), output.read_text().count("Roe")) == (10, 0)


def two_spellings(first, second):
    rows = (f"{n}a,{n % 2},{first.format(n)}\n{n}b,{n % 2},{second.format(n)}\n" for n in range(30))
    return "image,label,patient_id\n" + "".join(rows)


@pytest.mark.parametrize("spellings", [("{}", "{}.0"), ("P{:03}", "p{:03}"), ("A  {}", "a {}"), ("{}", '"{},00"')])
def test_two_spellings_of_an_id_are_one_patient(tmp_path, spellings):
    items = read(tmp_path, two_spellings(*spellings))
    assert len({(item["patient_id"], item["split"]) for item in items}) == 30


@pytest.mark.parametrize("spellings", [("{:04}", "{}"), ("P-{:03}", "p{}"), ("P_{}", "P {}")])
def test_ids_that_may_be_one_patient_share_a_split(tmp_path, spellings):
    with pytest.warns(MammoWarning, match="kept in one split"):
        splits = [item["split"] for item in read(tmp_path, two_spellings(*spellings))]
    assert splits[::2] == splits[1::2]


def test_ids_that_only_look_alike_stay_apart(tmp_path):
    ids = ["1.1", "1.10", "1-23", "12-3", "10", "100", "0", "A1", "B1"]
    items = read(tmp_path, "image,label,patient_id\n" + "".join(f"{n}.png,1,{n}\n" for n in ids))
    assert [item["patient_id"] for item in items] == ids


def test_boxes_alone_are_masks_too(tmp_path):
    one, clear, unknown = read(tmp_path, 'image,label,boxes\na,1,"[[1, 2, 5, 4]]"\nb,0,[]\nc,1,\n')
    assert json.loads(one["mask"]) == [{"box": [1, 2, 5, 4]}]
    assert [(item["mask"], item["mask_known"]) for item in (clear, unknown)] == [("[]", True), ("null", False)]
    (outlined,) = read(tmp_path, 'image,label,mask,boxes\na,1,,"[[1, 2, 5, 4]]"\n')
    assert not outlined["mask_known"], "among outlines, a box would be scored as if it were one"


def test_splits_are_kept_but_no_patient_is_on_two_sides(tmp_path):
    text = "image,label,patient_id,split\na,1,p,train\nb,0,q,Training\nc,0,q,test\nd,1,r,validation\ne,1,r,train\n"
    assert [item["split"] for item in read(tmp_path, text)] == ["train", "dropped", "test", "val", "dropped"]
    with pytest.warns(MammoWarning, match="2 patients"):
        assert [item["image_id"] for item in read(tmp_path, text, "train")] == ["a"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("image,label\na,1\nb,0\n", {"split": "train"}, "no patient_id column"),
        ("image,label,patient_id\na,1,p\n./a,0,q\n", {}, "row 3.*listed twice"),
        ("image,label,patient_id\na,1,p\nb,0,\n", {}, "row 3.*patient_id is empty"),
        ("image,label,patient_id\na,maybe,p\n", {}, "row 2.*maybe.*label=4,5"),
        ("image,label,split\na,1,later\n", {}, "row 2.*later"),
        ("image,label,boxes\na,1,1 2 3 4\n", {}, "row 2.*boxes"),
        ("image,patient_id\na,p\n", {}, "no label column"),
        ("image,label\n", {}, "no rows"),
        ("image,grade\na,high\n", {"label": "grade=hihg"}, "Did you mean 'high'"),
        ("image,grade\na,high\n", {"label": "grad=high"}, "Did you mean 'grade'"),
        ("image,grade\na,high\n", {"label": "high"}, "not a rule"),
        ("image,label\na,1\n", {"columns": "town"}, "unknown field 'town'"),
        ('image,label,boxes\na,1,"[[5, 2, 1, 4]]"\n', {}, "row 2.*boxes"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, **options)
