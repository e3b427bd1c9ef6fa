#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "store/remote/aws_signature.h"

namespace voxmill::http {

struct Request {
  std::string method = "GET";
  std::string url;
  std::vector<std::string> headers;  ///< Each is a line such as "Name: value".
  ConstBytes body;
  std::optional<Signer> signer;
  std::string certificates;  ///< A file of authorities, in place of the usual ones.
  Index limit = 0;       ///< The most bytes of the answer's body. A longer one is cut off there.
  bool decodes = false;  ///< Whether a body with a Content-Encoding is unpacked.
  /// If set, it gets the pieces of the body with their offsets, and the response keeps none. Each
  /// attempt begins at 0.
  std::function<void(Index, ConstBytes)> receive;
};

struct Response {
  int status = 0;
  std::map<std::string, std::string> headers;  ///< The keys are the headers' names in lower case.
  std::string body;
  bool is_cut = false;  ///< Whether the body was cut off at the request's limit.

  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

/// Sends a request. It tries again after growing pauses when the connection fails, stalls or
/// breaks, and when the server reports a passing error, and throws after the last attempt. The
/// caller judges any other status. Connections are kept, but not across a fork. It is thread-safe.
Response perform(const Request& request);

/// Finds the file of certificate authorities that the environment names, or the system's, because a
/// libcurl that was built elsewhere looks in the wrong place. The result is empty if there is none.
/// /etc is sought below `root`.
std::string find_certificates(const Path& root = "/");

/// Percent-encodes all but letters, digits, "-._~" and the characters of `kept`.
std::string encode(std::string_view text, std::string_view kept = "");

}  // namespace voxmill::http
