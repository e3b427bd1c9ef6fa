#include "store/remote/s3_account.h"

#include "base/error.h"
#include "base/process/system.h"
#include "store/remote/remote.h"
#include "text/unicode.h"

namespace voxmill {
namespace {

using Settings = std::map<std::string, std::string>;

/// Adds what a section of an INI file has, and returns whether there is one. A setting that is
/// indented below an empty one gets the name "outer.inner".
bool read_section(const char* variable, const char* usual, const std::string& section,
                  Settings& settings) {
  std::string path = environment(variable);
  if (path.empty()) path = usual;
  if (path.starts_with("~/")) path.replace(0, 1, environment("HOME"));
  if (!is_file(path)) return false;
  const std::string text = decode_text(File::open(path).read_start(16 * mebibyte));
  bool inside = false;
  bool found = false;
  std::string outer;
  std::size_t outer_indent = 0;
  for (std::string_view line : split(text, '\n')) {
    const std::size_t indent = line.find_first_not_of(" \t");
    line = trim(line);
    if (line.starts_with('#') || line.starts_with(';')) continue;
    const std::size_t sign = line.find('=');
    if (line.starts_with('[')) {
      const std::string_view name = trim(line.substr(1, line.find(']') - 1));
      inside = name == section || (section == "profile default" && name == "default");
      found = found || inside;
      outer.clear();
    } else if (inside && sign != std::string_view::npos) {
      const std::string name = to_lower(trim(line.substr(0, sign)));
      const std::string_view value = trim(line.substr(sign + 1));
      if (!outer.empty() && indent > outer_indent) {
        settings[outer + name] = value;
        continue;
      }
      settings[name] = value;
      outer = value.empty() ? name + "." : "";
      outer_indent = indent;
    }
  }
  return found;
}

std::string first_of(std::initializer_list<std::string> values) {
  const auto* const found =
      std::ranges::find_if(values, [](const std::string& value) { return !value.empty(); });
  return found != values.end() ? std::string(trim(*found)) : "";
}

/// Returns a value that goes into a header. One that was pasted over two lines would break it.
std::string one_word(std::string value, std::string_view name) {
  if (std::ranges::any_of(value, [](unsigned char c) { return c <= ' '; })) {
    fail(ErrorKind::invalid_argument,
         "{}, or its setting in AWS's files, has a space or a line break inside. Remove it.", name);
  }
  return value;
}

/// In the order of AWS's own tools. Empty for AWS itself.
std::string find_endpoint(Settings& profile) {
  const std::string ignored = first_of({environment("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"),
                                        profile["ignore_configured_endpoint_urls"]});
  if (to_lower(ignored) == "true") return {};
  std::string named =
      first_of({environment("AWS_ENDPOINT_URL_S3"), environment("AWS_ENDPOINT_URL")});
  if (!named.empty()) return named;
  Settings services;
  if (const std::string& name = profile["services"];
      !name.empty() &&
      !read_section("AWS_CONFIG_FILE", "~/.aws/config", "services " + name, services))
    fail(ErrorKind::not_found,
         "AWS's config has no section [services {}], which its profile names.", name);
  return first_of(
      {services["s3.endpoint_url"], profile["s3.endpoint_url"], profile["endpoint_url"]});
}

}  // namespace

S3Account S3Account::find() {
  const std::string named =
      first_of({environment("AWS_PROFILE"), environment("AWS_DEFAULT_PROFILE")});
  const std::string profile = first_of({named, "default"});
  Settings file;
  const bool configured =
      read_section("AWS_CONFIG_FILE", "~/.aws/config", "profile " + profile, file);
  if (!read_section("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", profile, file) &&
      !configured && !named.empty())
    fail(ErrorKind::not_found, "AWS_PROFILE names '{}', which neither of AWS's files has.", named);
  S3Account account{
      .endpoint = find_endpoint(file),
      .region = first_of({environment("AWS_REGION"), environment("AWS_DEFAULT_REGION"),
                          file["region"], "us-east-1"}),
      .certificates = first_of({environment("AWS_CA_BUNDLE"), file["ca_bundle"]})};
  while (account.endpoint.ends_with('/')) account.endpoint.pop_back();
  if (!account.endpoint.empty() && !account.endpoint.starts_with("http://") &&
      !account.endpoint.starts_with("https://"))
    fail(ErrorKind::invalid_argument, "the endpoint of S3 must start with http:// or https://.");
  check_url(account.endpoint);
  // libcurl would encode the path only after it is signed.
  if (const std::size_t path = account.endpoint.find('/', account.endpoint.find("//") + 2);
      path != std::string::npos)
    account.endpoint.replace(path, std::string::npos,
                             http::encode(account.endpoint.substr(path), "/%"));
  const std::string anonymous = to_lower(environment("AWS_NO_SIGN_REQUEST"));
  if (anonymous == "1" || anonymous == "true" || anonymous == "yes") return account;
  // The three belong together, so they come from one place.
  const bool from_file = environment("AWS_ACCESS_KEY_ID").empty();
  const auto credential = [&](const char* name) {
    return first_of({from_file ? file[to_lower(name)] : environment(name)});
  };
  account.region = one_word(account.region, "AWS_REGION");
  account.key = one_word(credential("AWS_ACCESS_KEY_ID"), "AWS_ACCESS_KEY_ID");
  account.secret = credential("AWS_SECRET_ACCESS_KEY");
  // Anonymous requests follow redirections, and would take a token along.
  if (!account.key.empty())
    account.token = one_word(credential("AWS_SESSION_TOKEN"), "AWS_SESSION_TOKEN");
  if (!account.key.empty() && account.secret.empty())
    fail(ErrorKind::invalid_argument,
         "there is an AWS_ACCESS_KEY_ID, but no AWS_SECRET_ACCESS_KEY.");
  return account;
}

}  // namespace voxmill
