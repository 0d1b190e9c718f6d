#include <gmock/gmock.h>

#include "io/aws.h"
#include "io/http.h"
#include "io/url.h"
#include "loopback_server.h"

namespace batchmill {
namespace {

using testing::EndsWith;

// The keys, time and signatures are those of the worked examples in the S3 API reference.
const AwsSettings kExampleKeys{"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
                               "", "us-east-1"};
constexpr std::time_t kExampleTime = 1369353600;

TEST(Signing, MatchesThePublishedExamples) {
  const Url object{"https", "", "examplebucket.s3.amazonaws.com", "/test.txt"};
  EXPECT_THAT(sign_request(kExampleKeys, object, kExampleTime, {{"range", "bytes=0-9"}})[0],
              EndsWith("=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
  const Url listing{"https", "", object.host, "/", "max-keys=2&prefix=J"};
  EXPECT_THAT(sign_request(kExampleKeys, listing, kExampleTime)[0],
              EndsWith("=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

TEST(S3Urls, PutTheBucketWhereTheServerExpectsIt) {
  AwsSettings settings;
  settings.region = "eu-west-1";
  EXPECT_EQ(settings.url_of("data", "a b/c+d").target(),
            "https://data.s3.eu-west-1.amazonaws.com/a%20b/c%2Bd");
  EXPECT_EQ(settings.url_of("my.data", "a").target(),
            "https://s3.eu-west-1.amazonaws.com/my.data/a");
  settings.endpoint = Url::parse("http://localhost:9000/store/");
  EXPECT_EQ(settings.url_of("data", "").target(), "http://localhost:9000/store/data");
  settings.addressing = "virtual";
  EXPECT_EQ(settings.url_of("data", "a").target(), "http://data.localhost:9000/store/a");
}

// The domains are those of botocore's partitions.json.
TEST(S3Urls, LieInTheDomainOfTheirPartition) {
  const auto host = [](const char* region) {
    return AwsSettings{.region = region}.url_of("data", "a").host;
  };
  EXPECT_EQ(host("eusc-de-east-1"), "data.s3.eusc-de-east-1.amazonaws.eu");
  EXPECT_EQ(host("cn-north-1"), "data.s3.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(host("us-isob-east-1"), "data.s3.us-isob-east-1.sc2s.sgov.gov");
  EXPECT_EQ(host("us-gov-west-1"), "data.s3.us-gov-west-1.amazonaws.com");
}

TEST(S3Redirects, AreSignedOnlyForTheBucketsOwnHosts) {
  AwsSettings settings = kExampleKeys;
  const auto is_own = [&](const char* host) {
    return settings.is_own_host({"https", "", host}, "data");
  };
  EXPECT_TRUE(is_own("data.s3-us-west-2.amazonaws.com"));
  EXPECT_TRUE(is_own("s3.us-west-2.amazonaws.com"));
  for (const char* host :
       {"other.s3.amazonaws.com", "s3-x.us-west-2.elb.amazonaws.com",
        "data.s3.amazonaws.com.example", "s3.amazonaws.com:8080", "s3.s3.amazonaws.com"}) {
    EXPECT_FALSE(is_own(host)) << host;
  }
  settings.endpoint = Url::parse("http://localhost:9000");
  EXPECT_FALSE(is_own("data.s3.amazonaws.com"));
}

TEST(Redirects, CarryFreshCredentialsToAnotherHostOnlyIfItIsVouchedFor) {
  const LoopbackServer second([](const std::string& request) {
    const std::string body = request.find("X-Proof: /b") == request.npos ? "bare" : "signed";
    return answer(200, static_cast<int>(body.size()), body);
  });
  const LoopbackServer first([&](const std::string&) {
    return fmt::format("HTTP/1.1 307 Moved\r\nLocation: {}/b\r\nConnection: close\r\n\r\n",
                       second.origin());
  });
  const auto get = [&](bool vouched) {
    std::string body;
    const auto proof = [](const Url& to) { return std::vector{"X-Proof: " + to.path}; };
    http_get(Url::parse(first.origin() + "/a").value(), "",
             {proof, [&](const Response&, const Url&) { return vouched; }}, {},
             {[](const Response&) {}, [&](std::string_view bytes) { body += bytes; }});
    return body;
  };
  EXPECT_EQ(get(true), "signed");
  EXPECT_EQ(get(false), "bare");
}

TEST(Urls, PublicNamesHoldNoSecrets) {
  EXPECT_EQ(public_name("HTTPS://me:pw@host:443/a@b?key=1#f"), "https://host/a@b");
  EXPECT_EQ(public_name("http://me:p/w@host/a?key=1"), "http://host/a");
  EXPECT_EQ(public_name("ftp://host/a?key=x@y"), "ftp://...");
  EXPECT_EQ(public_name("s3://id:p/w@bucket/a"), "s3://bucket/a");
  EXPECT_EQ(public_name("s3://bucket/a@b?c"), "s3://bucket/a@b?c");
  EXPECT_EQ(public_name("https:/me:pw@host/a?key=1"), "https:/host/a");
  EXPECT_EQ(public_name("cache::https://me:pw@host/a?key=1"), "cache::https://host/a");
  EXPECT_EQ(public_name("/data/http://a?b"), "/data/http://a?b");
}

}  // namespace
}  // namespace batchmill
