#pragma once

#include "engine/context.h"
#include "tracks/column.h"
#include "zarr/array.h"

// Whole columns from and to Zarr arrays. The chunks of all of them share the threads.

namespace voxmill::tracks {

class ColumnReader {
 public:
  explicit ColumnReader(StorePtr store) : store_(std::move(store)) {}

  /// Its numbers are there after `run`.
  Column add(const std::string& key, zarr::Node node);
  void run(Context& context) const;

 private:
  struct Job {
    SourcePtr source;
    View view;
  };

  StorePtr store_;
  std::vector<Job> jobs_;
  std::vector<Column> held_;
};

class ColumnWriter {
 public:
  ColumnWriter(StorePtr store, int format) : store_(std::move(store)), format_(format) {}

  void add(const std::string& key, const Column& column, const Json& attributes);
  void run(Context& context) const;

 private:
  struct Job {
    std::string key;
    CodecPtr codec;
    ConstBytes bytes;
    Index chunk_bytes = 0;
  };

  StorePtr store_;
  int format_;
  std::vector<Job> jobs_;
};

}  // namespace voxmill::tracks
