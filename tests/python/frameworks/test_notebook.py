"""The HTML that notebooks show."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from support import epoch_rows, numbered

import batchmill as bm


def pictures(html):
    found = re.findall(r'src="data:image/png;base64,([^"]+)"', html)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(data)))) for data in found]


@pytest.mark.parametrize("layout", ["last", "first", "grey"])
def test_image_fields_have_thumbnails(layout):
    images = np.random.default_rng(0).integers(0, 256, (2, 10, 12, 3), "u1")
    if layout == "grey":
        images = images[..., :1].repeat(3, axis=3)
    stored = {"last": images, "first": images.transpose(0, 3, 1, 2), "grey": images[..., 0]}
    html = bm.from_arrays({"image": stored[layout], "vector": np.zeros((2, 50))})._repr_html_()
    assert np.array_equal(pictures(html), images)
    assert "2 rows, 2 fields" in html


def test_names_are_escaped():
    ds = bm.from_arrays({"<script>\x1b": np.zeros(3)})
    for html in ds._repr_html_(), bm.Loader(ds, 1).explain()._repr_html_():
        assert "&lt;script&gt;" in html
        assert "<script" not in html and "\x1b" not in html


def test_the_explanation_pictures_the_rows_of_the_coming_batches():
    loader = bm.Loader(numbered(100), 10, shuffle=True)
    (picture,) = pictures(loader.explain()._repr_html_())
    drawn = [np.flatnonzero(line[:, 0] < 100).tolist() for line in picture]
    assert drawn == list(map(sorted, epoch_rows(loader)))
