#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include "base/error.h"
#include "store/store.h"

namespace voxmill::test {

/// Gives each test an empty folder, and a store on it.
class FolderTest : public testing::Test {
 protected:
  void TearDown() override { remove_tree(folder); }

  Path folder = std::filesystem::temp_directory_path() / fmt::format("voxmill-test-{}", ::getpid());
  StorePtr store = open_folder_store(folder);
};

/// The code of the Error that `action` throws, or an empty text if it throws none.
template <class Action>
std::string error_code_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return std::string(error.code());
  }
  return {};
}

}  // namespace voxmill::test
