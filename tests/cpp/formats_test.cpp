// What every line of the table of formats must do.

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <numeric>
#include <set>

#include "base/text.h"
#include "formats/table.h"
#include "volume/state.h"
#include "voxmill/voxmill.h"

namespace voxmill::test {
namespace {

class FormatTable : public testing::Test {
 protected:
  void SetUp() override { create_directories(folder_); }
  void TearDown() override { remove_all(folder_); }

  static std::vector<std::string_view> words_of(std::string_view endings) {
    return endings.empty() ? std::vector<std::string_view>() : split(endings, ' ');
  }

  Path named(std::string_view stem, std::string_view ending) const {
    return folder_ / fmt::format("{}{}", stem, ending);
  }

  static void expect_refused(const Path& path, std::string_view content, const Format& format) {
    std::ofstream(path, std::ios::binary) << content << std::string(2000, '~');
    try {
      open(path);
      ADD_FAILURE() << path << " was opened.";
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), "format_not_read") << error.what();
      EXPECT_NE(std::string_view(error.what()).find(format.name), std::string_view::npos);
    }
  }

  /// Writes `voxels_` under each ending of each format, and returns the outputs with their formats.
  std::vector<std::pair<Path, const Format*>> write_all() {
    std::iota(voxels_.begin(), voxels_.end(), 0.0F);
    const Volume plain = asvolume({voxels_.data(), DType::float32, shape_});
    // NXtomo holds only projections.
    Info info = chain_of(plain).info();
    info.projections = std::make_shared<Projections>(Projections{{0, 60, 120}});
    const Volume projections = made_from({chain_of(plain).shared_source(), info}, {});
    std::vector<std::pair<Path, const Format*>> outputs;
    for (const Format& format : all_formats()) {
      for (const std::string_view ending : words_of(format.writer.endings)) {
        const Path& path = outputs.emplace_back(named("volume", ending), &format).first;
        (format.writer.keeps_angles ? projections : plain).write(path);
      }
    }
    return outputs;
  }

  const Path folder_ = Path(testing::TempDir()) / fmt::format("voxmill-formats-{}", ::getpid());
  const std::vector<Index> shape_{3, 4, 5};
  std::vector<float> voxels_ = std::vector<float>(60);
};

TEST_F(FormatTable, EachLineIsCompleteAndUnambiguous) {
  std::set<std::string_view> names;
  std::set<std::string_view> endings;
  for (const Format& format : all_formats()) {
    SCOPED_TRACE(format.name);
    EXPECT_TRUE(names.insert(format.name).second);
    const bool has_content_test = !format.signature.empty() || format.recognises != nullptr;
    EXPECT_TRUE(format.is_read() ? (format.open_file != nullptr) == has_content_test
                                 : has_content_test || !format.endings.empty());
    for (const std::string_view ending : words_of(format.endings)) {
      EXPECT_TRUE(endings.insert(ending).second);
      EXPECT_TRUE(ending.starts_with('.') && to_lower(ending) == ending);
    }
    const FormatWriter& writer = format.writer;
    EXPECT_EQ(writer.endings.empty(), writer.name.empty());
    EXPECT_EQ(writer.endings.empty(), writer.may_replace == nullptr);
    EXPECT_TRUE(writer.make_sink == nullptr || writer.dtype_for != nullptr);
  }
}

TEST_F(FormatTable, WhatIsNotReadIsRefusedByName) {
  int refused = 0;
  for (const Format& format : all_formats()) {
    if (format.is_read()) continue;
    SCOPED_TRACE(format.name);
    ++refused;
    if (!format.signature.empty()) expect_refused(named("file", ""), format.signature, format);
    for (const std::string_view ending : words_of(format.endings))
      expect_refused(named("file", ending), "", format);
  }
  EXPECT_GT(refused, 0);
}

TEST_F(FormatTable, WhatIsWrittenIsRecognisedByContentAndReadBack) {
  const auto outputs = write_all();
  ASSERT_FALSE(outputs.empty());
  for (const auto& [path, format] : outputs) {
    SCOPED_TRACE(path);
    EXPECT_EQ(format_of_output(path), format);
    const Path misnamed = path.native() + ".czi";
    rename(path, misnamed);
    const Volume volume = open(misnamed);
    ASSERT_EQ(volume.shape(), shape_);
    std::vector<float> read(voxels_.size());
    volume.read({read.data(), DType::float32, shape_});
    EXPECT_EQ(read, voxels_);
  }
}

TEST_F(FormatTable, AFormatReplacesOnlyItsOwnKind) {
  const auto outputs = write_all();
  for (const Format& format : all_formats()) {
    if (format.writer.may_replace == nullptr) continue;
    for (const auto& [path, written_as] : outputs)
      EXPECT_EQ(format.writer.may_replace(path), written_as == &format) << format.name << path;
  }
}

}  // namespace
}  // namespace voxmill::test
