#include "output/foreign_files.h"

#include "folder_fixture.h"
#include "zarr/contents.h"
#include "zarr/new_array.h"

namespace voxmill::test {
namespace {

/// The folder holds an image with the levels "0" and "small/1", each of which has one chunk.
class ForeignFilesTest : public FolderTest {
 protected:
  void SetUp() override {
    const Json attributes = Json::parse(
        R"({"ome": {"multiscales": [{"datasets": [{"path": "0"}, {"path": "small/1"}]}]}})");
    zarr::write_node(*store, "", zarr::make_group(3, attributes));
    add_array("0");
    add_array("small/1");
  }

  void add_array(const std::string& key) const {
    zarr::write_node(*store, key, zarr::make_array_node({.shape = {8, 8}, .chunk = {4, 4}}));
    write_text(folder / key / "c/0/0", "voxels");
  }

  /// The foreign member, or an empty text if there is none.
  std::string found(const Store* copied = nullptr) const {
    return find_foreign_member(*store, "", copied).value_or("");
  }
};

TEST_F(ForeignFilesTest, WhatWritersAndFileManagersLeaveIsNotForeign) {
  for (const char* const name :
       {"0/c/1/1", "0/c/1/0.tmp", "0/zarr.json.partial", "0/c/.DS_Store", "Thumbs.db",
        "pyramid.partial/plan.json", "OME/METADATA.ome.xml"}) {
    write_text(folder / name, "{}");
    EXPECT_EQ(found(), "") << name;
  }
}

TEST_F(ForeignFilesTest, AUsersFileIsFoundAtAnyDepth) {
  for (const char* const name : {"notes.txt", "2024", "0/notes.txt", "0/c/0/notes.txt",
                                 "small/notes.txt", "small/1/c/.notes", "OME/notes.txt"}) {
    write_text(folder / name, "the only copy");
    EXPECT_EQ(found(), name);
    remove_tree(folder / name);
  }
}

TEST_F(ForeignFilesTest, ANumberIsAChunkOnlyAtTheArraysDepth) {
  write_text(folder / "0/c/7", "the only copy");
  EXPECT_EQ(found(), "0/c/7");
}

TEST_F(ForeignFilesTest, AnArrayThatIsNotListedIsForeign) {
  add_array("2");
  EXPECT_EQ(found(), "2");
}

TEST_F(ForeignFilesTest, DamagedMetadataLeavesOnlyNumberedLevelsToBeReplaced) {
  write_text(folder / "zarr.json", "{");
  EXPECT_EQ(found(), "small");
  remove_tree(folder / "small");
  EXPECT_EQ(found(), "");
}

TEST_F(ForeignFilesTest, WhatTheInputHasTooIsNotLost) {
  const StorePtr input = open_folder_store(folder / "input.partial");
  for (const Path& root : {folder, folder / "input.partial"})
    write_text(root / "tables/areas.csv", "1");
  EXPECT_EQ(found(), "tables");
  EXPECT_EQ(found(input.get()), "");
  write_text(folder / "tables/mine.csv", "2");
  EXPECT_EQ(found(input.get()), "tables/mine.csv");
}

TEST_F(ForeignFilesTest, ALinkInPlaceOfALevelIsNotFollowed) {
  write_text(folder / "elsewhere.partial/notes.txt", "the only copy");
  remove_tree(folder / "0");
  std::filesystem::create_directory_symlink("elsewhere.partial", folder / "0");
  EXPECT_EQ(found(), "");
}

TEST_F(ForeignFilesTest, AnArrayWithAUsersFileIsNotReplaced) {
  const auto refuse = [&] { zarr::refuse_foreign_files(*store, "small"); };
  EXPECT_EQ(error_code_of(refuse), "");
  write_text(folder / "small/1/c/0/notes.txt", "the only copy");
  EXPECT_EQ(error_code_of(refuse), "foreign_files");
}

}  // namespace
}  // namespace voxmill::test
