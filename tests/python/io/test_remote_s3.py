"""Objects on SeaweedFS, which checks every signature."""

import hashlib
import io
import json
from urllib.parse import parse_qs, urlsplit

import h5py
import numpy as np
import pytest
from network import *  # noqa: F403
from servers import Answer, cut, files, forward_to, status
from support import assert_epoch_equals, assert_same

import batchmill as bm

X = np.random.default_rng(0).random((2000, 64))


def hdf5(**fields):
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for name, values in fields.items():
            file.create_dataset(name, data=values, chunks=True, compression="gzip")
    return buffer.getvalue()


@pytest.fixture(scope="module")
def store(seaweedfs):
    for bucket in ("private", "public"):
        seaweedfs.put(f"{bucket}/table.h5", hdf5(x=X))
    for number, key in enumerate(["p_1.h5", "p_2.h5", "p_10.h5", "q.h5", "deep/p_3.h5", ".p.h5"]):
        seaweedfs.put(f"private/parts/{key}", hdf5(n=[number]))
    seaweedfs.put("private/parts/README", b"Not data.")
    seaweedfs.put("private/parts-old/p_1.h5", hdf5(n=[99]))
    return seaweedfs


@pytest.fixture
def proxy(store, serve, fence, monkeypatch):
    """The store as the endpoint, behind a proxy, with no credentials."""
    server = serve(forward_to(store.url))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    return server


@pytest.fixture
def keys(store, proxy, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", store.key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", store.secret)


def profile(name, store, secret=None):
    return (
        f"[{name}]\n# A comment.\naws_access_key_id={store.key_id}\n"
        f"aws_secret_access_key = {secret or store.secret}\n"
    )


def test_a_signed_epoch_equals_the_file(store, keys, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", store.url + "/")
    loader = bm.Loader(bm.open("s3://private/table.h5"), 64, shuffle=True, memory="1MiB")
    assert_epoch_equals(loader, {"x": X})
    shown = json.dumps(loader.state_dict()) + str(loader.explain())
    assert store.key_id not in shown
    assert store.secret not in shown


def test_a_wrong_secret_is_refused_and_not_shown(keys, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(bm.Error) as caught:
        bm.open("s3://private/table.h5")
    assert str(caught.value) == (
        "s3://private/table.h5: cannot read it: "
        "the server answered HTTP 403 (SignatureDoesNotMatch)"
    )


def test_without_keys_access_is_unsigned(proxy):
    assert_same(bm.open("s3://public/table.h5")[:]["x"], X)
    with pytest.raises(bm.Error, match=r"403.*the request was unsigned: set AWS_ACCESS_KEY_ID"):
        bm.open("s3://private/table.h5")
    assert not any("authorization" in request.headers for request in proxy.requests)


def test_signing_can_be_turned_off(keys, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "YES")
    assert len(bm.open("s3://public/table.h5")) == len(X)


def test_keys_come_from_the_variables_then_the_profile(store, proxy, tmp_path, monkeypatch):
    (tmp_path / "aws-credentials").write_text(
        profile("default", store) + profile("bad", store, "wrong")
    )
    (tmp_path / "aws-config").write_text(profile("profile lab", store) + "region = eu-west-3\n")
    bm.open("s3://private/table.h5")
    monkeypatch.setenv("AWS_PROFILE", "lab")
    bm.open("s3://private/table.h5")
    assert "/eu-west-3/s3/" in proxy.requests[-1].headers["authorization"]
    monkeypatch.setenv("AWS_PROFILE", "bad")
    with pytest.raises(bm.Error, match="SignatureDoesNotMatch"):
        bm.open("s3://private/table.h5")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", store.key_id)
    with pytest.raises(ValueError, match="lack their secret access key"):
        bm.open("s3://private/table.h5")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", store.secret)
    bm.open("s3://private/table.h5")
    monkeypatch.setenv("AWS_PROFILE", "absent")
    with pytest.raises(ValueError, match="the AWS profile 'absent'"):
        bm.open("s3://private/table.h5")


@pytest.mark.parametrize(
    "config",
    [
        "[default]\ns3 =\n  max_concurrent_requests = 2\nendpoint_url = {}\n",
        "[default]\nservices = lab\n[services lab]\ns3 =\n  endpoint_url = {}\n",
    ],
)
def test_a_profile_may_name_the_endpoint(store, tmp_path, monkeypatch, config):
    (tmp_path / "aws-config").write_text(config.format(store.url))
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert len(bm.open("s3://public/table.h5")) == len(X)


def test_renewed_keys_are_picked_up_when_the_old_ones_are_refused(store, proxy, tmp_path):
    (tmp_path / "aws-credentials").write_text(profile("default", store, "expired"))

    def renew(request, answer):
        (tmp_path / "aws-credentials").write_text(profile("default", store))
        return answer(request)

    proxy.faults = [renew]
    assert_same(bm.open("s3://private/table.h5")[:]["x"], X)


def test_the_buckets_region_is_learnt_from_the_server(keys, proxy):
    proxy.faults = [status(301, {"x-amz-bucket-region": "eu-north-1"})]
    assert_same(bm.open("s3://private/table.h5")[:]["x"], X)
    regions = [request.headers["authorization"].split("/")[2] for request in proxy.requests]
    assert regions[0] == "us-east-1"
    assert set(regions[1:]) == {"eu-north-1"}


def test_credentials_stay_out_of_redirects_and_messages(keys, store, proxy, serve, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "session-token")
    other = serve(files({"table.h5": hdf5(x=X)}))
    proxy.always = status(307, {"location": f"{other.url}/table.h5"})
    assert_same(bm.open("s3://private/table.h5")[:]["x"], X)
    assert proxy.requests[0].headers["x-amz-security-token"] == "session-token"
    assert ";x-amz-security-token," in proxy.requests[0].headers["authorization"]
    sent = {name for request in other.requests for name in request.headers}
    assert sent == {"host", "user-agent", "accept", "accept-encoding", "range"}

    proxy.always = lambda request, answer: Answer(
        400, {}, f"<Error><Code>InvalidToken</Code><Message>{request}</Message></Error>".encode()
    )
    with pytest.raises(bm.Error, match=r"HTTP 400 \(InvalidToken\)$"):
        bm.open("s3://private/table.h5")


@pytest.mark.parametrize("name", ["a b+c", "é&<'=,;@$~", "100%25", "what?", "[1]", "a*b"])
def test_any_key_is_signed_read_and_listed(store, keys, name):
    store.put(f"private/odd/{name}/{name}.h5", hdf5(n=[5]))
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
    store.put("private/many/a.h5", hdf5(n=[1]))
    store.put("private/many/z.h5", hdf5(n=[2]))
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
    store.put("private/changing.h5", hdf5(x=X))
    dataset = bm.open("s3://private/changing.h5")
    store.put("private/changing.h5", hdf5(x=X)[:-1] + b"?")
    with pytest.raises(bm.FormatError, match=r"changing\.h5: the object was changed.*its ETag"):
        dataset[:]


def test_the_catalog_downloads_from_a_bucket(store, keys):
    data = hdf5(n=[8])
    store.put("private/lab/n.h5", data)
    resource = bm.catalog.Resource("n.h5", [], hashlib.sha256(data).hexdigest())
    bm.catalog.register("lab", resource, replace=True)
    assert bm.catalog.load("lab", mirrors=["s3://private/lab"], progress=False)[0]["n"] == 8
