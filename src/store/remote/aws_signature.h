#pragma once

// libcurl can sign requests too, but the versions that Debian ships do it wrongly. Before 8.3 it
// signs headers that it does not send, and 8.14 takes "%2B" in a query for a space.

#include <string>
#include <string_view>
#include <vector>

namespace voxmill::http {

/// What signing a request with AWS's signature, version 4, needs.
struct Signer {
  std::string region;
  std::string key;
  std::string secret;
};

/// Signs a request to S3, and adds the lines that this takes to `headers`. The signature covers all
/// of them, but not the body. The URL must have a path, and is signed as it stands: its path and
/// query must be percent-encoded, the query's names must be in order, and each must have its "=".
void sign(const Signer& signer, std::string_view method, std::string_view url,
          std::vector<std::string>& headers);

}  // namespace voxmill::http
