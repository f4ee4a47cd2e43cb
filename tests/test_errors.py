import pytest

from monai_mammo.errors import called_from, column_option, option


@pytest.mark.parametrize(
    ("interface", "expected"),
    [
        ("python", ["positive_class", "positive_class=[2, 3]", "level='breast'", "columns={'patient_id': 'a b'}"]),
        ("command", ["--positive-class", "--positive-class 2,3", "--level breast", "--patient-column 'a b'"]),
        ("bundle", ["--mammo_positive_class", "--mammo_positive_class '[2, 3]'", "--mammo_level breast"]),
    ],
)
def test_an_option_is_spelt_as_the_user_types_it(interface, expected):
    with called_from(interface):
        found = [option("positive_class"), option("positive_class", [2, 3]), option("level", "breast")]
        assert [*found, column_option("patient_id", "a b")][: len(expected)] == expected
    assert option("seed", 0) == "seed=0"
