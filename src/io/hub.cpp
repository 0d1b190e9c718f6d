#include "io/hub.h"

#include "core/base.h"
#include "core/host.h"

namespace batchmill {
namespace {

std::string variable_or(const char* name, const std::string& fallback) {
  const std::string value = first_variable({name});
  return value.empty() ? fallback : value;
}

}  // namespace

std::optional<Token> hub_token(const Url& url) {
  const std::optional<Url> hub = Url::parse(variable_or("HF_ENDPOINT", "https://huggingface.co"));
  if (!hub || hub->origin() != url.origin() || !url.path.starts_with(hub->path))
    return std::nullopt;
  if (url.path.find("/blob/") != url.path.npos && url.path.find("/resolve") == url.path.npos &&
      url.path.find("/raw/") == url.path.npos) {
    fail<ValueError>("{}{}: this is the file's web page; write /resolve/ in place of /blob/",
                     url.origin(), url.path);
  }
  if (!url.login.empty() || means_yes(first_variable({"HF_HUB_DISABLE_IMPLICIT_TOKEN"}))) {
    return Token{};
  }
  const std::string home =
      variable_or("HF_HOME", variable_or("XDG_CACHE_HOME", "~/.cache") + "/huggingface");
  return Token{trim_spaces(first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})),
               expand_home(variable_or("HF_TOKEN_PATH", home + "/token"))};
}

std::string hub_remedy(int status, bool sent_token) {
  if (status == 429 && !sent_token) return "; the hub allows more requests with HF_TOKEN set";
  if (status != 401 && status != 403) return {};
  return sent_token ? "; check the repository's name, that the Hugging Face token is valid, and "
                      "that its account has accepted the repository's conditions"
                    : "; check the repository's name, and set HF_TOKEN if it is private or gated";
}

}  // namespace batchmill
