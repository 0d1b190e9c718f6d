"""Reading and listing the objects of a bucket."""

import hashlib
import json
from urllib.parse import parse_qs, urlsplit

import pytest
from bucket_support import X
from bucket_support import keys as keys
from bucket_support import proxy as proxy
from bucket_support import store as store
from network import *  # noqa: F403
from servers import cut, status
from support import assert_epoch_equals, h5_bytes

import batchmill as bm


def test_a_signed_epoch_equals_the_file(store, keys, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", store.url + "/")
    loader = bm.Loader(bm.open("s3://private/table.h5"), 64, shuffle=True, memory="1MiB")
    assert_epoch_equals(loader, {"x": X})
    shown = json.dumps(loader.state_dict()) + str(loader.explain())
    assert store.key_id not in shown
    assert store.secret not in shown


@pytest.mark.parametrize("name", ["a b+c", "é&<'=,;@$~", "100%25", "what?", "[1]", "a*b"])
def test_any_key_is_signed_read_and_listed(store, keys, name):
    store.put(f"private/odd/{name}/{name}.h5", h5_bytes(n=[5]))
    for url in (f"s3://private/odd/{name}/{name}.h5", f"s3://private/odd/{name}/"):
        assert bm.open(url)[:]["n"].tolist() == [5]


@pytest.mark.parametrize(
    ("pattern", "numbers"),
    [
        ("parts/", [0, 1, 2, 3]),
        ("parts", [0, 1, 2, 3]),
        ("parts/p_*.h5", [0, 1, 2]),
        ("parts/p_?.h5", [0, 1]),
        ("parts/[q-z].h5", [3]),
        ("parts/*/*.h5", [4]),
        ("parts/**/p_*.h5", [4, 0, 1, 2]),
        ("parts/**.h5", [4, 0, 1, 2, 3]),
        ("parts/deep/**", [4]),
        ("parts-*/p_1.h5", [99]),
    ],
)
def test_prefixes_and_globs_mean_what_they_do_on_a_disk(keys, pattern, numbers):
    assert bm.open(f"s3://private/{pattern}")[:]["n"].tolist() == numbers


def test_a_glob_works_where_a_missing_key_is_denied(keys, proxy):
    proxy.faults = [status(403)]
    assert bm.open("s3://private/parts/p_?.h5")[:]["n"].tolist() == [0, 1]


@pytest.mark.parametrize("path", ["private/none.h5", "private/none/", "private/*.x", "none/a.h5"])
def test_what_does_not_exist_is_not_found(keys, path):
    with pytest.raises(FileNotFoundError, match=f"s3://{path[:4]}"):
        bm.open(f"s3://{path}")


def test_a_listing_is_followed_over_its_pages(store, keys, proxy):
    for number in range(1000):
        store.put(f"private/many/m+ {number}.txt", b"")
    store.put("private/many/a.h5", h5_bytes(n=[1]))
    store.put("private/many/z.h5", h5_bytes(n=[2]))
    proxy.faults = [None, status(503), None, cut(200)]
    assert bm.open("s3://private/many/*.h5")[:]["n"].tolist() == [1, 2]
    queries = [parse_qs(urlsplit(request.target).query) for request in proxy.requests]
    assert any("continuation-token" in query for query in queries)


@pytest.mark.parametrize(
    "page",
    [
        "<html>Sign in</html>",
        "<ListBucketResult><Contents><Key>a</Size></Contents></ListBucketResult>",
        "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
        "<ListBucketResult><Contents><Key>a</Key></Contents></ListBucketResult>",
    ],
)
def test_a_listing_that_may_lack_objects_is_an_error(fence, page):
    fence.always = status(200, body=page.encode())
    with pytest.raises(bm.Error, match=r"s3://bucket/: cannot read it: .*listing"):
        bm.open("s3://bucket")


def test_a_replaced_object_is_an_error(store, keys):
    store.put("private/changing.h5", h5_bytes(250, x=X))
    dataset = bm.open("s3://private/changing.h5")
    store.put("private/changing.h5", h5_bytes(250, x=X)[:-1] + b"?")
    with pytest.raises(bm.FormatError, match=r"changing\.h5: the object was changed.*its ETag"):
        dataset[:]


def test_the_catalog_downloads_from_a_bucket(store, keys):
    data = h5_bytes(n=[8])
    store.put("private/lab/n.h5", data)
    resource = bm.catalog.Resource("n.h5", [], hashlib.sha256(data).hexdigest())
    bm.catalog.register("lab", resource, replace=True)
    assert bm.catalog.load("lab", mirrors=["s3://private/lab"], progress=False)[0]["n"] == 8
