// This is the only file that calls libcurl.

#include "store/remote/http.h"

#include <curl/curl.h>

#include <mutex>
#include <random>
#include <thread>

#include "base/error.h"
#include "base/process/per_process.h"
#include "base/process/system.h"
#include "base/process/waiting.h"

namespace voxmill::http {
namespace {

using Handle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;

/// The limit on the headers of all answers to one request. Older versions of libcurl have none.
constexpr Index most_header_bytes = 256 * kibibyte;

/// Idle handles are kept for later requests, because each keeps its connections open.
struct Pool {
  std::mutex mutex;
  std::vector<Handle> idle;
};

Pool& this_pool() {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  // It is never destroyed, as threads may still use it while the process ends.
  static const auto* const pool = new PerProcess<Pool>;
  return pool->get();
}

Handle borrow(Pool& pool) {
  const std::scoped_lock lock(pool.mutex);
  if (pool.idle.empty()) pool.idle.emplace_back(curl_easy_init(), &curl_easy_cleanup);
  Handle handle = std::move(pool.idle.back());
  pool.idle.pop_back();
  if (!handle) throw std::bad_alloc();
  return handle;
}

long setting(const char* name, long usual) {
  const std::string text = environment(name);
  const auto value = text.empty() ? usual : to_integer(text).value_or(0);
  if (value < 1 || value > 100000)
    fail(ErrorKind::invalid_argument, "{} must be a whole number from 1 on, not '{}'.", name, text);
  return value;
}

struct Exchange {
  const Request& request;
  Response response;
  Index header_bytes = 0;
  Index body_bytes = 0;
  std::exception_ptr error;  ///< What a callback has thrown. No exception may pass through libcurl.
};

template <auto Take>
std::size_t callback(char* data, std::size_t /*one*/, std::size_t size, void* state) {
  Exchange& exchange = *static_cast<Exchange*>(state);
  try {
    return Take(std::string_view(data, size), exchange) ? size : 0;
  } catch (...) {
    exchange.error = std::current_exception();
    return 0;
  }
}

bool take_header(std::string_view line, Exchange& exchange) {
  exchange.header_bytes += std::ssize(line);
  if (exchange.header_bytes > most_header_bytes)
    fail(ErrorKind::io, "the server sends more than {} of headers.",
         format_bytes(most_header_bytes));
  auto& headers = exchange.response.headers;
  if (line.starts_with("HTTP/")) headers.clear();  // The earlier ones belonged to a redirection.
  if (const std::size_t colon = line.find(':'); colon != std::string_view::npos)
    headers[to_lower(line.substr(0, colon))] =
        trim(line.substr(colon + 1, line.find_first_of("\r\n") - colon - 1));
  return true;
}

bool take_body(std::string_view data, Exchange& exchange) {
  Response& response = exchange.response;
  // Even a request for no body leaves room for the server's account of an error.
  const Index limit = std::max(exchange.request.limit, 64 * kibibyte);
  const Index offset = std::exchange(exchange.body_bytes, exchange.body_bytes + std::ssize(data));
  response.is_cut = exchange.body_bytes > limit;
  if (response.is_cut) return false;
  if (exchange.request.receive) {
    exchange.request.receive(offset, std::as_bytes(std::span(data)));
    return true;
  }
  if (response.body.empty())
    response.body.reserve(
        std::clamp<Index>(to_integer(response.header("content-length")).value_or(0), 0, limit));
  response.body += data;
  return true;
}

CURLcode attempt(CURL* curl, Exchange& exchange) {
  const Request& request = exchange.request;
  const auto set = [curl](CURLoption option, auto value) {
    // Going on without an option is not safe, since some of them limit where a request may go.
    if (const CURLcode code = curl_easy_setopt(curl, option, value); code != CURLE_OK)
      fail(ErrorKind::unsupported, "libcurl refuses its option {} ({}).", static_cast<int>(option),
           curl_easy_strerror(code));
  };
  curl_easy_reset(curl);
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_REDIR_PROTOCOLS_STR, request.url.starts_with("https") ? "https" : "http,https");
  set(CURLOPT_FOLLOWLOCATION, request.signer || request.method != "GET" ? 0L : 1L);
  set(CURLOPT_MAXREDIRS, 8L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_USERAGENT, "voxmill/" VOXMILL_VERSION);
  set(CURLOPT_BUFFERSIZE, 128 * kibibyte);
  const long timeout = setting("VOXMILL_HTTP_TIMEOUT", 30);
  set(CURLOPT_CONNECTTIMEOUT, timeout);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  constexpr long longest_stall = 30000;  // libcurl may keep this in 16 bits.
  // S3 may take minutes to join parts, and meanwhile sends a blank now and then.
  set(CURLOPT_LOW_SPEED_TIME, request.method == "POST" && !request.body.empty()
                                  ? std::min(20 * timeout, longest_stall)
                                  : std::min(timeout, longest_stall));
  if (request.url.starts_with("https")) {
    const std::string file =
        request.certificates.empty() ? find_certificates() : request.certificates;
    if (!file.empty()) set(CURLOPT_CAINFO, file.c_str());
  }
  set(CURLOPT_HEADERFUNCTION, &callback<take_header>);
  set(CURLOPT_HEADERDATA, &exchange);
  set(CURLOPT_WRITEFUNCTION, &callback<take_body>);
  set(CURLOPT_WRITEDATA, &exchange);
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  std::vector<std::string> lines = request.headers;
  // Set as a plain header it would be signed, and Google's and Cloudflare's proxies rewrite it.
  set(CURLOPT_ACCEPT_ENCODING, request.decodes ? "" : "identity");
  set(CURLOPT_HTTP_CONTENT_DECODING, request.decodes ? 1L : 0L);
  if (request.method == "PUT" || request.method == "POST") {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS,
        request.body.empty() ? "" : reinterpret_cast<const char*>(request.body.data()));
    lines.emplace_back("Content-Type: application/octet-stream");
  }
  if (request.signer) {
    sign(*request.signer, request.method, request.url, lines);
    set(CURLOPT_PATH_AS_IS, 1L);
  }
  lines.emplace_back("Expect:");  // This suppresses the header, so it must not be signed.
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr,
                                                                      &curl_slist_free_all);
  for (const std::string& line : lines)
    headers.reset(curl_slist_append(headers.release(), line.c_str()));
  set(CURLOPT_HTTPHEADER, headers.get());
  const CURLcode code = curl_easy_perform(curl);
  if (exchange.error) std::rethrow_exception(exchange.error);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  exchange.response.status = static_cast<int>(status);
  return exchange.response.is_cut ? CURLE_OK : code;
}

bool is_transient(CURLcode code) {
  constexpr std::array transient{
      CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,   CURLE_OPERATION_TIMEDOUT,
      CURLE_PARTIAL_FILE,         CURLE_GOT_NOTHING,       CURLE_SEND_ERROR,
      CURLE_RECV_ERROR,           CURLE_SSL_CONNECT_ERROR, CURLE_HTTP2,
      CURLE_HTTP2_STREAM,         CURLE_WEIRD_SERVER_REPLY};
  return std::ranges::count(transient, code) > 0;
}

bool is_transient(const Request& request, const Response& response) {
  constexpr std::array transient{408, 429, 500, 502, 503, 504};
  const auto says = [&](std::string_view text) {
    return response.body.find(text) != std::string::npos;
  };
  // S3 tells of a slow upload by 400, and may fail to join parts after it has said 200.
  return std::ranges::count(transient, response.status) > 0 ||
         (response.status == 400 && says("<Code>RequestTimeout<")) ||
         (response.status == 200 && request.method == "POST" &&
          (says("<Code>InternalError<") || says("<Code>SlowDown<")));
}

/// Whether the body is shorter than its Content-Range says. libcurl misses that if the server gives
/// no length.
bool is_short(const Response& response) {
  if (response.status != 206 || response.is_cut) return false;
  const std::string range = response.header("content-range");
  const std::size_t space = range.find(' ');
  const auto ends =
      split(std::string_view(range).substr(0, range.find('/')).substr(space + 1), '-');
  return ends.size() == 2 && to_integer(ends[1]).value_or(0) - to_integer(ends[0]).value_or(0) >=
                                 std::ssize(response.body);
}

void pause(long tries, const Response& response) {
  thread_local std::minstd_rand random{std::random_device()()};
  const double longest = std::min(0.1 * std::exp2(tries - 1), 10.0);
  const double asked = std::min(to_real(response.header("retry-after")).value_or(0), 30.0);
  std::this_thread::sleep_for(std::chrono::duration<double>(
      std::fmax(asked, std::uniform_real_distribution(longest / 2, longest)(random))));
}

}  // namespace

Response perform(const Request& request) {
  const Waiting waiting;
  Pool& pool = this_pool();
  Handle handle = borrow(pool);
  const long most = setting("VOXMILL_HTTP_ATTEMPTS", 8);
  for (long tries = 1;; ++tries) {
    Exchange exchange{request};
    CURLcode code = attempt(handle.get(), exchange);
    if (code == CURLE_OK && is_short(exchange.response)) code = CURLE_PARTIAL_FILE;
    if (code == CURLE_OK && !is_transient(request, exchange.response)) {
      const std::scoped_lock lock(pool.mutex);
      pool.idle.push_back(std::move(handle));
      return std::move(exchange.response);
    }
    // A host name that cannot be resolved is probably wrong, so it gets fewer attempts.
    if (tries >= (code == CURLE_COULDNT_RESOLVE_HOST ? std::min(most, 3L) : most) ||
        (code != CURLE_OK && !is_transient(code))) {
      fail(ErrorKind::io, "{}, after {}.",
           code == CURLE_OK ? fmt::format("the server still answers {}", exchange.response.status)
                            : fmt::format("the request failed ({})", curl_easy_strerror(code)),
           counted(tries, "attempt"));
    }
    pause(tries, exchange.response);
  }
}

std::string find_certificates(const Path& root) {
  for (const char* const name : {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (std::string path = environment(name); !path.empty()) return path;
  }
  for (const char* const path :
       {"etc/ssl/certs/ca-certificates.crt", "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "etc/pki/tls/certs/ca-bundle.crt", "etc/ssl/ca-bundle.pem", "etc/pki/tls/cacert.pem",
        "etc/ssl/cert.pem"}) {
    if (is_file(root / path)) return root / path;
  }
  return {};
}

std::string encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const bool plain = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                       std::string_view("-._~").find(c) != std::string_view::npos ||
                       kept.find(c) != std::string_view::npos;
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<std::uint8_t>(c));
  }
  return encoded;
}

}  // namespace voxmill::http
