// This is the only file that calls OpenSSL.

#include "store/remote/aws_signature.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <array>
#include <ctime>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace voxmill::http {
namespace {

using Digest = std::array<unsigned char, 32>;

void check_digest(bool is_made) {
  if (!is_made) fail(ErrorKind::unsupported, "OpenSSL offers no SHA-256, which signing needs.");
}

Digest sha256(std::string_view text) {
  Digest digest{};
  check_digest(
      EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1);
  return digest;
}

template <class Key>
Digest hmac_sha256(const Key& key, std::string_view text) {
  Digest digest{};
  check_digest(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                    reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(),
                    nullptr) != nullptr);
  return digest;
}

/// The present time in UTC, such as 20130524T000000Z.
std::string time_stamp() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts))};
}

}  // namespace

void sign(const Signer& signer, std::string_view method, std::string_view url,
          std::vector<std::string>& headers) {
  const std::size_t host_at = url.find("//") + 2;
  const std::size_t path_at = url.find('/', host_at);
  const std::size_t query_at = std::min(url.find('?'), url.size());
  std::string_view host = url.substr(host_at, path_at - host_at);
  // Proxies drop the usual port, which would break the signature.
  const std::string_view usual_port = url.starts_with("https") ? ":443" : ":80";
  if (host.ends_with(usual_port)) host.remove_suffix(usual_port.size());

  const std::string time = time_stamp();
  headers.push_back("Host: " + to_lower(host));
  headers.push_back("x-amz-date: " + time);
  headers.emplace_back("x-amz-content-sha256: UNSIGNED-PAYLOAD");
  std::map<std::string, std::string_view> sorted;
  for (const std::string_view line : headers) {
    const std::size_t colon = line.find(':');
    sorted[to_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  std::string lines;
  std::string names;
  for (const auto& [name, value] : sorted) {
    lines += fmt::format("{}:{}\n", name, value);
    names += (names.empty() ? "" : ";") + name;
  }

  const std::string request = fmt::format(
      "{}\n{}\n{}\n{}\n{}\nUNSIGNED-PAYLOAD", method, url.substr(path_at, query_at - path_at),
      url.substr(std::min(query_at + 1, url.size())), lines, names);
  const std::string day = time.substr(0, 8);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, signer.region);
  const Digest regional_key = hmac_sha256(hmac_sha256("AWS4" + signer.secret, day), signer.region);
  const Digest key = hmac_sha256(hmac_sha256(regional_key, "s3"), "aws4_request");
  const Digest signature = hmac_sha256(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{:02x}", time,
                                                        scope, fmt::join(sha256(request), "")));
  headers.push_back(fmt::format(
      "Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={:02x}",
      signer.key, scope, names, fmt::join(signature, "")));
}

}  // namespace voxmill::http
