#include "core/base.h"
#include "core/host.h"
#include "io/aws.h"
#include "io/secrets.h"

namespace batchmill {

// Cloud Storage's XML API is S3's, and takes its signatures when they are made with HMAC keys.
AwsSettings AwsSettings::for_google() {
  AwsSettings settings;
  settings.region = "auto";
  std::string host = first_variable({"STORAGE_EMULATOR_HOST"});
  if (!host.empty() && scheme_of(host).empty()) host = "http://" + host;
  settings.endpoint = Url::parse(host.empty() ? "https://storage.googleapis.com" : host);
  if (!settings.endpoint) fail<ValueError>("expected a host or a URL in STORAGE_EMULATOR_HOST");
  settings.project = first_variable({"GS_USER_PROJECT", "GOOGLE_CLOUD_QUOTA_PROJECT",
                                     "GOOGLE_CLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"});
  settings.how_to_sign =
      "put a token from `gcloud auth print-access-token` in GOOGLE_OAUTH_ACCESS_TOKEN, or HMAC "
      "keys in GS_ACCESS_KEY_ID and GS_SECRET_ACCESS_KEY";
  if (means_yes(first_variable({"GS_NO_SIGN_REQUEST"}))) return settings;
  settings.set_keys(first_variable({"GS_ACCESS_KEY_ID"}), first_variable({"GS_SECRET_ACCESS_KEY"}),
                    "", "Google's HMAC keys");
  if (settings.has_credentials()) return settings;
  const Token token{first_variable({"GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN",
                                    "GCS_OAUTH_TOKEN"}),
                    expand_home(first_variable({"CLOUDSDK_AUTH_ACCESS_TOKEN_FILE"}))};
  settings.bearer = token.read();
  if (settings.bearer.empty() && !token.file.empty()) {
    fail<ValueError>(
        "{}: expected a token in this file, which CLOUDSDK_AUTH_ACCESS_TOKEN_FILE names",
        token.file);
  }
  return settings;
}

}  // namespace batchmill
