#include "base/process/system.h"

#include <gtest/gtest.h>

#include "base/bytes.h"
#include "base/file.h"
#include "store/remote/http.h"

namespace voxmill {
namespace {

TEST(System, TheLowestLimitOfTheCgroupAndItsAncestorsCounts) {
  const Path root = Path(testing::TempDir()) / "voxmill-cgroup";
  const auto put = [&](const char* name, std::string_view text) {
    File::create(root / name).write(0, bytes_of(text));
  };
  put("proc/self/cgroup", "0::/job/step\n");
  put("sys/fs/cgroup/job/step/memory.max", "max\n");
  put("sys/fs/cgroup/job/memory.max", "104857600\n");
  EXPECT_EQ(usable_memory(root), 100 * mebibyte);
  remove_tree(root);
}

TEST(System, CertificatesAreFoundWhereOnlyRedHatsOwnBundleIs) {
  const Path root = Path(testing::TempDir()) / "voxmill-certificates";
  const Path bundle = root / "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem";
  ::unsetenv("CURL_CA_BUNDLE");
  ::unsetenv("SSL_CERT_FILE");
  EXPECT_EQ(http::find_certificates(root), "");
  File::create(bundle).close();
  EXPECT_EQ(http::find_certificates(root), bundle.native());
  remove_tree(root);
}

}  // namespace
}  // namespace voxmill
