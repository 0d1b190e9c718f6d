#pragma once

#include <optional>
#include <string>

#include "io/secrets.h"
#include "io/url.h"

/// Hugging Face's hub, which is an HTTP server that takes a bearer token.
namespace batchmill {

/// The user's token, found as huggingface_hub finds it. Unset unless `url` is on the hub: at
/// HF_ENDPOINT, else at https://huggingface.co. Throws ValueError for the web page of a file.
std::optional<Token> hub_token(const Url& url);

/// What to do about a refusal by the hub, starting with "; ". It may be empty.
std::string hub_remedy(int status, bool sent_token);

}  // namespace batchmill
