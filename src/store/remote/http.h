#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"

namespace voxmill::http {

/// For AWS's signature, version 4.
struct Signer {
  std::string region;
  std::string key;
  std::string secret;
};

struct Request {
  std::string method = "GET";
  std::string url;
  std::vector<std::string> headers;  ///< "Name: value".
  ConstBytes body;
  std::optional<Signer> signer;
  std::string certificates;  ///< A file of authorities, in place of the usual ones.
  Index limit = 0;           ///< Of the answer's body. A longer one is cut off there.
  bool decodes = false;      ///< Whether a body with a Content-Encoding is unpacked.
  /// If set, it gets the pieces of the body with their offsets, and the response keeps none. Each
  /// attempt begins at 0.
  std::function<void(Index, ConstBytes)> receive;
};

struct Response {
  int status = 0;
  std::map<std::string, std::string> headers;  ///< By their names in lower case.
  std::string body;
  bool is_cut = false;  ///< At the request's limit.

  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

/// Tries again, after longer and longer pauses, when the connection fails, stalls or breaks, and
/// when the server says that it may do better later. Throws after the last try; any other status is
/// the caller's to judge. Connections are kept, but not across a fork. Thread-safe.
Response perform(const Request& request);

/// The system's file of certificate authorities, or the one that the environment names. A library
/// that was built elsewhere looks in the wrong place. Empty if there is none. `root` is where /etc
/// is found.
std::string find_certificates(const Path& root = "/");

/// Percent-encodes all but letters, digits, "-._~" and the characters of `kept`.
std::string encode(std::string_view text, std::string_view kept = "");

}  // namespace voxmill::http
