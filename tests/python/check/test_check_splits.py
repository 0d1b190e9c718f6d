"""`check` reports what would stop any split of an image folder from opening."""

import pytest
from PIL import Image

import batchmill as bm


@pytest.mark.filterwarnings("ignore:.*different codes")
@pytest.mark.parametrize(("unlabelled", "labelled"), [("test", "train"), ("train", "test")])
def test_a_field_that_one_split_lacks_is_a_problem(tmp_path, unlabelled, labelled):
    for folder in (unlabelled, f"{labelled}/cat", f"{labelled}/dog"):
        (tmp_path / folder).mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(tmp_path / folder / "a.png")
    fields = ["image", "label"]
    with pytest.raises(KeyError, match="no field 'label'"):
        bm.open(tmp_path, fields, split=unlabelled)
    (problem,) = bm.check(tmp_path, fields=fields).problems
    assert "no field 'label'" in problem.message
    assert bm.check(tmp_path, fields=fields, split=labelled).ok
