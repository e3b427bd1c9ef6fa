// What every store must do. VOXMILL_TEST_WRITE and VOXMILL_TEST_READ name another pair to run it
// on: a place to write, and one that shows the same.

#include <gtest/gtest.h>
#include <unistd.h>

#include <random>

#include "base/bytes.h"
#include "base/process/system.h"
#include "engine/parallel.h"
#include "store/remote/remote.h"
#include "store/zip.h"

namespace voxmill::test {
namespace {

std::string noise_bytes(Index size) {
  std::mt19937 random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

class StoreContract : public testing::TestWithParam<bool> {
 protected:
  static constexpr std::string_view odd_key = "a b/\u00fc+%20#?&=\"'<x>";

  void SetUp() override {
    const std::string given = environment("VOXMILL_TEST_WRITE");
    if (GetParam() && !given.empty()) GTEST_SKIP() << "only a folder is zipped";
    root_ = given.empty() ? std::filesystem::temp_directory_path() /
                                ("voxmill-store-" + std::to_string(::getpid()))
                          : Path(given);
    writer_ = open_writable_store(root_);
  }

  void TearDown() override {
    if (writer_) writer_->remove("");
    if (GetParam() && writer_) remove_tree(root_.native() + ".zip");
  }

  const Store& writer() const { return *writer_; }

  /// After all is written.
  StorePtr reader() const {
    if (GetParam()) {
      write_zip(
          root_, root_.native() + ".zip", "", [](std::string_view) { return false; },
          [](double) {});
      return open_store(root_.native() + ".zip");
    }
    const std::string given = environment("VOXMILL_TEST_READ");
    return open_store(given.empty() ? root_ : Path(given));
  }

 private:
  Path root_;
  StorePtr writer_;
};

TEST_P(StoreContract, ObjectsComeBackWholeAndAbsentOnesAreNull) {
  writer().put("empty", {});
  writer().put(odd_key, bytes_of("odd"));
  writer().put("x/y/z", bytes_of("old"));
  writer().put_durably("x/y/z", bytes_of(noise_bytes(3 * mebibyte)));
  const StorePtr store = reader();
  EXPECT_EQ(store->get_text("empty"), "");
  EXPECT_EQ(store->get_text(odd_key), "odd");
  EXPECT_TRUE(store->get_text("x/y/z") == noise_bytes(3 * mebibyte));
  EXPECT_TRUE(store->has("empty") && store->has("x/y/z"));
  EXPECT_FALSE(store->has("x/y/none") || store->open("none") ||
               store->open_for_pieces("no/ne", -8));
}

TEST_P(StoreContract, AnyRangeIsRead) {
  const std::string bytes = noise_bytes(300000);
  writer().put("object", bytes_of(bytes));
  writer().put("tiny", bytes_of("abc"));
  const StorePtr store = reader();
  for (const Index edge : {-1000, 1000}) {
    EXPECT_EQ(store->open_for_pieces("tiny", edge)->size(), 3);
    const auto blob = store->open_for_pieces("object", edge);
    ASSERT_EQ(blob->size(), 300000);
    for (const auto& [offset, size] :
         {std::pair(0, 1), {999, 2}, {5000, 200000}, {298999, 1001}, {299999, 1}}) {
      std::string part(size, '\0');
      blob->read(offset, std::as_writable_bytes(std::span(part)));
      EXPECT_TRUE(part == bytes.substr(offset, size)) << offset;
    }
    std::array<std::byte, 2> beyond{};
    EXPECT_THROW(blob->read(299999, beyond), Error);
  }
}

TEST_P(StoreContract, AnUploadIsWrittenInAnyOrderAndAppearsAtItsCommit) {
  constexpr Index piece = 700001;
  const std::string bytes = noise_bytes(17 * piece);
  const auto upload = writer().create("large");
  for_each_in_parallel(17, 4, [&](Index i, int /*thread*/) {
    const Index offset = i * 5 % 17 * piece;
    upload->write(offset, bytes_of(bytes).subspan(offset, piece));
  });
  EXPECT_FALSE(writer().has("large"));
  upload->commit();
  writer().create("dropped")->write(0, bytes_of(bytes));
  const StorePtr store = reader();
  EXPECT_TRUE(store->get_text("large") == bytes);
  EXPECT_FALSE(store->has("dropped"));
}

TEST_P(StoreContract, NamesAreListedOneLevelAtATime) {
  for (const std::string_view key : {"top", "x/1", "x/2/3", "x/2/4", "xx/5", "gone/6"})
    writer().put(key, bytes_of("."));
  writer().put(odd_key, bytes_of("."));
  writer().remove("gone/6");
  const StorePtr store = reader();
  EXPECT_FALSE(store->has("gone/6"));
  if (!store->can_list()) return;
  using Names = std::vector<std::string>;
  const auto names_in = [&](std::string_view prefix) {
    Names names = store->list(prefix);
    std::ranges::sort(names);
    return names;
  };
  EXPECT_EQ(names_in("x"), (Names{"1", "2"}));
  EXPECT_EQ(names_in("a b"), (Names{std::string(odd_key.substr(4))}));
  EXPECT_EQ(names_in("none"), Names{});
  EXPECT_EQ(names_in("top"), Names{});
  EXPECT_FALSE(store->has("x"));
}

INSTANTIATE_TEST_SUITE_P(Zipped, StoreContract, testing::Bool());

}  // namespace
}  // namespace voxmill::test
