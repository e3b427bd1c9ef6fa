#include "engine/jobs.h"

#include <mutex>

#include "folder_fixture.h"
#include "support.h"

namespace voxmill::test {
namespace {

constexpr Shape cube_of(Index side) {
  return {1, 1, side, side, side};
}

/// A sink with files of 4 x 4 x 4 voxels, which records the files that each job writes.
class FileRecorder final : public Sink {
 public:
  FileRecorder() : Sink({.chunk = cube_of(2), .file = cube_of(4)}) {}

  void write(const View& part, Worker& /*worker*/) override {
    const std::scoped_lock lock(mutex_);
    if (std::ssize(jobs) == failing_job) fail(ErrorKind::io, "the disk is full.");
    for_each_position(Grid{layout().file}.cells(part.box),
                      [&](const Shape& file) { files_.insert(file); });
    voxels += part.box.size();
  }

  /// This is called at the end of each job.
  Json hand_over() override {
    jobs.push_back(std::exchange(files_, {}));
    return {};
  }

  void finish() override { is_finished = true; }

  /// Checks that a level of this shape was written once, and each of its files by only one job.
  void expect_written_once(const Shape& shape) const {
    std::multiset<Shape> all;
    for (const std::set<Shape>& files : jobs) all.insert(files.begin(), files.end());
    for_each_position(Grid{layout().file}.cells(Box::of(shape)),
                      [&](const Shape& file) { EXPECT_EQ(all.count(file), 1U); });
    EXPECT_EQ(voxels, product(shape));
    EXPECT_TRUE(is_finished);
  }

  std::vector<std::set<Shape>> jobs;
  Index voxels = 0;
  Index failing_job = -1;
  bool is_finished = false;

 private:
  std::mutex mutex_;
  std::set<Shape> files_;
};

/// The pass writes a volume of bytes, and a level of half its size.
class JobsTest : public FolderTest {
 protected:
  Shape half() const { return Grid{cube_of(2)}.cells(Box::of(shape)).shape(); }

  std::vector<Pass> passes() {
    voxels = Voxels::noise(DType::uint8, shape, 1);
    const Chain volume(std::make_shared<CountingSource>(voxels.view(), grain, false),
                       info_of(voxels.view()));
    return {{.volume = volume,
             .levels = {{shape, ones, fine}, {half(), cube_of(2), coarse}},
             .task = "writing",
             .stored = {volume}}};
  }

  /// For each pass after cutting: a job's lengths along z, y and x, and its number of levels.
  std::vector<std::vector<Index>> cut(const RunOptions& run, bool may_cut = true) {
    Context context(run);
    const Json plan = Jobs(passes(), context, "volume", may_cut).describe();
    std::vector<std::vector<Index>> found;
    for (const Json& pass : plan.items()) {
      const std::vector<Index> job = pass["job"].integers("job");
      found.push_back({job[axis_z], job[axis_y], job[axis_x], pass["levels"].integer("levels")});
    }
    return found;
  }

  void write(const RunOptions& run) {
    Context context(run);
    Jobs jobs(passes(), context, "volume", true);
    Journal journal(store, Json::Object{{"jobs", jobs.describe()}}, run.part);
    if (!journal.resume(false)) write_text(folder / Journal::plan_file, journal.document());
    jobs.run(&journal, {});
  }

  using Cut = std::vector<std::vector<Index>>;

  Shape shape = cube_of(16);
  Shape grain = cube_of(2);
  Voxels voxels{DType::uint8, ones};
  std::shared_ptr<FileRecorder> fine = std::make_shared<FileRecorder>();
  std::shared_ptr<FileRecorder> coarse = std::make_shared<FileRecorder>();
};

TEST_F(JobsTest, WhatFitsOneJobIsNotCut) {
  EXPECT_EQ(cut({.job_bytes = 4096}), Cut{});
  EXPECT_EQ(cut({.job_bytes = 64}, false), Cut{});
  EXPECT_EQ(cut({.job_bytes = 4095}), (Cut{{8, 16, 16, 2}}));
}

TEST_F(JobsTest, AJobIsWholeFilesOfEveryLevelAndGrowsAlongXFirst) {
  EXPECT_EQ(cut({.job_bytes = 512}), (Cut{{8, 8, 8, 2}}));
  EXPECT_EQ(cut({.job_bytes = 1024}), (Cut{{8, 8, 16, 2}}));
}

TEST_F(JobsTest, ALevelThatWouldMakeJobsTooLargeGetsAPassOfItsOwn) {
  EXPECT_EQ(cut({.job_bytes = 64}), (Cut{{4, 4, 4, 1}, {8, 8, 8, 2}}));
}

TEST_F(JobsTest, AJobCoversTheGrainsOfTheInput) {
  grain = {1, 1, 1, 16, 16};
  EXPECT_EQ(cut({.job_bytes = 1024}), (Cut{{8, 16, 16, 2}}));
}

TEST_F(JobsTest, TheCutDependsOnNeitherThreadsNorMemory) {
  EXPECT_EQ(cut({.threads = 1, .memory = 64 * mebibyte, .job_bytes = 1024}),
            cut({.threads = 7, .memory = 4 * gibibyte, .job_bytes = 1024}));
}

TEST_F(JobsTest, NoTwoJobsShareAFileAtRaggedEdges) {
  shape = {1, 1, 9, 13, 21};
  for (const Index size : {64, 512, 1500}) {
    SCOPED_TRACE(size);
    remove_tree(folder);
    fine = std::make_shared<FileRecorder>();
    coarse = std::make_shared<FileRecorder>();
    write({.job_bytes = size});
    EXPECT_GT(fine->jobs.size(), 1U);
    fine->expect_written_once(shape);
    coarse->expect_written_once(half());
  }
}

TEST_F(JobsTest, ASecondRunDoesOnlyTheJobsThatAreLeft) {
  fine->failing_job = 3;
  EXPECT_THROW(write({.job_bytes = 512}), Error);
  EXPECT_EQ(fine->voxels, 3 * 512);
  EXPECT_FALSE(fine->is_finished);
  fine->failing_job = -1;
  write({.job_bytes = 512});
  fine->expect_written_once(shape);
}

TEST_F(JobsTest, PartsShareTheJobsAndOnlyTheLastRunFinishesTheSinks) {
  for (const int index : {1, 0}) {
    const Index before = fine->voxels;
    write({.part = Part{index, 2}});
    EXPECT_EQ(fine->voxels - before, product(shape) / 2);
    EXPECT_FALSE(fine->is_finished);
  }
  write({.part = Part{2, 2}});
  fine->expect_written_once(shape);
  coarse->expect_written_once(half());
}

}  // namespace
}  // namespace voxmill::test
