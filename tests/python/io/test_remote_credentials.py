"""Where the keys for a bucket come from, who pays, and where keys never go."""

import pickle

import h5py
import pytest
from bucket_support import X
from bucket_support import keys as keys
from bucket_support import proxy as proxy
from bucket_support import store as store
from network import *  # noqa: F403
from servers import Answer, files, status
from support import assert_same, h5_bytes

import batchmill as bm


def profile(name, store, secret=None):
    return (
        f"[{name}]\n# A comment.\naws_access_key_id={store.key_id}\n"
        f"aws_secret_access_key = {secret or store.secret}\n"
    )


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


KEYS = "aws_access_key_id = ID\naws_secret_access_key = secret\n"
OTHER = KEYS.replace("ID", "OTHER")


# The key and the region are those that botocore finds, but that it refuses a byte order mark.
@pytest.mark.parametrize(
    ("name", "config", "credentials", "signer"),
    [
        ("", "[default]\nRegion: eu-west-1", "[default]\n" + KEYS.upper(), "ID eu-west-1"),
        ("", "", "\ufeff[default]\r\n" + KEYS.replace("\n", "\r\n"), "ID us-east-1"),
        ("", "", "[default]\r" + KEYS.replace("\n", "\r"), "ID us-east-1"),
        ("my lab", '[profile "my lab"] # ours\n' + KEYS, "", "ID us-east-1"),
        (
            "lab",
            "[profile \t lab]\n  region=eu-west-1\n  " + KEYS.replace("\na", "\n  a"),
            "",
            "ID eu-west-1",
        ),
        ("lab", "[DEFAULT]\nregion = eu-west-1\n[profile lab]\n" + KEYS, "", "ID eu-west-1"),
        ("", "[default]\nnote = a\n  region = eu-west-1\n  [b]\n" + KEYS, "", "ID us-east-1"),
        ("", "[default]\nS3 =\n\n  region = eu-west-1\n" + KEYS, "", "ID us-east-1"),
        ("", f"[profile default]\nregion=eu-west-1\n{OTHER}[default]\n{KEYS}", "", "ID us-east-1"),
        ("", f"[default]\n{OTHER}aws_session_token = other", "[default]\n" + KEYS, "ID us-east-1"),
        ("", "", f"[default]\n{KEYS}aws_security_token = token", "ID us-east-1 token"),
    ],
)
def test_profiles_are_read_as_the_aws_command_reads_them(
    fence, tmp_path, monkeypatch, name, config, credentials, signer
):
    (tmp_path / "aws-config").write_bytes(config.encode())
    (tmp_path / "aws-credentials").write_bytes(credentials.encode())
    monkeypatch.setenv("AWS_PROFILE", name)
    with pytest.raises(bm.Error, match="403"):
        bm.open("s3://bucket/a.h5")
    headers = fence.requests[0].headers
    key, _, region = headers["authorization"].split("=")[1].split("/")[:3]
    assert f"{key} {region} {headers.get('x-amz-security-token', '')}".strip() == signer


@pytest.mark.parametrize(
    ("config", "error", "reason"),
    [
        (f"[default]\n{KEYS.strip()} # new".encode(), bm.Error, "comments are part of a value"),
        (b"[default]\nsso_session = lab", bm.Error, "by sso_session, so export them"),
    ],
)
def test_a_profile_that_cannot_be_used_says_why(tmp_path, config, error, reason):
    (tmp_path / "aws-config").write_bytes(config)
    with pytest.raises(error, match=reason):
        bm.open("s3://bucket/a.h5")


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        (KEYS.encode(), "aws-config: expected a section .* in line 1;"),
        (b"[default]\n\nsecret\nmore", "name = value in line 3;"),
        (b"[default]\n[profile lab\nservices = lab", "bracket in line 2;"),
        (f"[default]\n{KEYS}".encode("utf-16"), "save the file as UTF-8"),
        (b"[default]\nservices = lab", "services 'lab'"),
    ],
)
def test_a_faulty_profile_warns_once_and_stops_nothing(keys, tmp_path, config, reason):
    (tmp_path / "aws-config").write_bytes(config)
    with pytest.warns(UserWarning, match=reason) as given:
        ds = bm.open(["s3://private/table.h5"] * 2)
    assert len(given) == 1
    assert_same(ds[: len(X)]["x"], X)


def test_a_redirect_to_another_region_is_signed_for_it(keys, proxy, fence):
    moved = {"location": f"{fence.url}/private/table.h5", "x-amz-bucket-region": "eu-north-1"}
    proxy.faults = [status(307, moved)]
    assert_same(bm.open("s3://private/table.h5")[:]["x"], X)
    assert "/eu-north-1/" in proxy.requests[-1].headers["authorization"]
    assert not fence.requests


def test_a_bucket_that_charges_is_paid_only_on_request(store, keys, proxy, tmp_path, monkeypatch):
    def charge(request, answer):
        signed = "x-amz-request-payer" in request.headers["authorization"]
        if signed and request.headers["x-amz-request-payer"] == "requester":
            return answer(request)
        return Answer(403, {}, b"<Error><Code>AccessDenied</Code></Error>")

    with h5py.File(tmp_path / "link.h5", "w") as file:
        file["x"] = h5py.ExternalLink("table.h5", "x")
    store.put("private/link.h5", (tmp_path / "link.h5").read_bytes())
    proxy.always = charge
    with pytest.raises(bm.Error, match="pass requester_pays=True"):
        bm.open("s3://private/table.h5")
    linked = bm.open("s3://private/link.h5", requester_pays=True)
    assert_same(pickle.loads(pickle.dumps(linked))[:]["x"], X)
    assert len(bm.open("s3://private/parts/", requester_pays=True)) == 4
    assert bm.check("s3://private/parts/p_?.h5", requester_pays=True).ok
    monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "1")
    with pytest.raises(ValueError, match="requester_pays needs credentials"):
        bm.open("s3://public/table.h5", requester_pays=True)


def test_the_command_can_pay_and_quotes_no_secret(keys, proxy, run_command):
    assert run_command("inspect", "s3://private/table.h5", "--requester-pays").returncode == 0
    assert all("x-amz-request-payer" in request.headers for request in proxy.requests)
    url = proxy.url.replace("//", "//ada:sesame@") + "/none.h5?sesame"
    for words in ([url], ["inspect", url], ["check", url, "--json"], ["bench", url]):
        done = run_command(*words)
        assert "none.h5" in done.stdout + done.stderr
        assert "sesame" not in done.stdout + done.stderr


def test_google_is_read_with_no_credentials_and_never_gets_those_of_aws(keys, proxy, monkeypatch):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", proxy.url.removeprefix("http://"))
    assert_same(bm.open("gs://public/table.h5")[:]["x"], X)
    with pytest.raises(bm.Error, match=r"^gs://private/table.h5: .*GOOGLE_OAUTH_ACCESS_TOKEN"):
        bm.open("gs://private/table.h5")
    assert not any("authorization" in request.headers for request in proxy.requests)


def test_google_takes_hmac_keys_and_the_project_that_pays(store, proxy, monkeypatch):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", proxy.url)
    monkeypatch.setenv("GS_ACCESS_KEY_ID", store.key_id)
    monkeypatch.setenv("GS_SECRET_ACCESS_KEY", store.secret)
    assert bm.open("gs://private/parts/p_*.h5")[:]["n"].tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="GOOGLE_CLOUD_PROJECT"):
        bm.open("gs://private/parts", requester_pays=True)
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "lab:1")
    proxy.requests.clear()
    assert bm.open("gs://private/parts", requester_pays=True)[:]["n"].tolist() == [0, 1, 2, 3]
    assert all(request.target.endswith("userProject=lab%3A1") for request in proxy.requests)


def test_googles_token_is_renewed_and_stays_with_its_host(serve, fence, tmp_path, monkeypatch):
    other = serve(files({"a.h5": h5_bytes(n=[4])}))
    (tmp_path / "token").write_text("old\n")
    monkeypatch.setenv("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", str(tmp_path / "token"))
    fence.faults = [lambda *_: (tmp_path / "token").write_text("new") and Answer(401)]
    fence.always = status(302, {"location": f"{other.url}/a.h5"})
    assert bm.open("gs://bucket/a.h5")[0]["n"] == 4
    assert [one.headers["authorization"] for one in fence.requests] == ["Bearer old", "Bearer new"]
    assert not any("authorization" in request.headers for request in other.requests)
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "sesame\nx-other: 1")
    with pytest.raises(ValueError, match=r"^the token in the environment holds a space, a line"):
        bm.open("gs://bucket/a.h5")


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
    other = serve(files({"table.h5": h5_bytes(250, x=X)}))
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
