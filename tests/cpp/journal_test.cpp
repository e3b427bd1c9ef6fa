#include "store/journal.h"

#include "folder_fixture.h"

namespace voxmill::test {
namespace {

class JournalTest : public FolderTest {
 protected:
  using Numbers = std::vector<Index>;

  Journal journal_of(std::string_view method, const std::optional<Part>& part = {}) const {
    return {store, Json::Object{{"method", method}}, part};
  }

  /// Opens a journal as a staging folder does: it resumes the stored plan, or stores its own.
  Journal begin(const std::optional<Part>& part = {}) const {
    Journal journal = journal_of("mean", part);
    if (!journal.resume(false)) write_text(folder / Journal::plan_file, journal.document());
    return journal;
  }

  /// Returns the jobs that were done. The marker of each is ten times its number.
  static Numbers run(Journal& journal, Index count, std::string_view stem = "job",
                     bool shared = true) {
    Numbers done;
    journal.run(stem, count, shared, [&](Index job) { return Json(10 * done.emplace_back(job)); });
    return done;
  }

  void set_version(int version) const {
    Json plan = Json::parse(store->get_text(Journal::plan_file).value_or(""));
    plan.member(Journal::version_key) = version;
    write_text(folder / Journal::plan_file, plan.dump());
  }
};

TEST_F(JournalTest, AFailedJobIsDoneAgainAndTheEarlierOnesAreNot) {
  Journal first = begin();
  EXPECT_FALSE(first.is_worth_keeping());
  const auto fail_at_2 = [](Index job) { return job < 2 ? Json(job) : throw std::bad_alloc(); };
  EXPECT_THROW(first.run("job", 5, true, fail_at_2), std::bad_alloc);

  Journal second = begin();
  EXPECT_TRUE(second.is_worth_keeping());
  EXPECT_EQ(second.left("job", 5, true), 3);
  EXPECT_EQ(run(second, 5), (Numbers{2, 3, 4}));
  EXPECT_EQ(second.marker("job", 1).integer(""), 1);
  EXPECT_EQ(second.marker("job", 4).integer(""), 40);
}

TEST_F(JournalTest, AHalfWrittenMarkerIsNoWork) {
  begin();
  write_text(folder / "done/job-0.partial", "0");
  EXPECT_FALSE(begin().is_worth_keeping());
}

TEST_F(JournalTest, AnotherPlanIsRefusedOnlyIfWorkWouldBeLost) {
  Journal first = begin();
  EXPECT_FALSE(journal_of("max").resume(false));
  run(first, 1);
  EXPECT_EQ(error_code_of([&] { journal_of("max").resume(false); }), "unfinished_output");
  EXPECT_EQ(error_code_of([&] { begin(Part{0, 2}); }), "unfinished_output");
  Journal other = journal_of("max");
  EXPECT_FALSE(other.resume(true));
  EXPECT_EQ(other.left("job", 1, true), 1);
}

TEST_F(JournalTest, APartNeverGivesUpTheWorkOfOtherParts) {
  begin(Part{0, 2});
  EXPECT_EQ(error_code_of([&] { journal_of("max", Part{1, 2}).resume(true); }),
            "unfinished_output");
  set_version(2);
  EXPECT_EQ(error_code_of([&] { begin(Part{1, 2}); }), "earlier_version");
}

TEST_F(JournalTest, AnEarlierVersionBeginsAgainAndALaterOneIsRefused) {
  Journal first = begin();
  run(first, 2);
  set_version(1000);
  EXPECT_EQ(error_code_of([&] { begin(); }), "later_version");
  set_version(2);
  Journal again = journal_of("mean");
  EXPECT_FALSE(again.resume(false));
  EXPECT_EQ(again.left("job", 2, true), 2);
}

TEST_F(JournalTest, PartsTakeTurnsAcrossPassesAndLeaveTheRestToTheEnd) {
  const std::array<std::array<Numbers, 2>, 3> expected{
      {{Numbers{0, 3}, Numbers{2}}, {Numbers{1}, Numbers{0}}, {Numbers{2}, Numbers{1}}}};
  for (const int index : {2, 0, 1}) {
    Journal part = begin(Part{index, 3});
    EXPECT_EQ(error_code_of([&] { begin(Part{3, 3}).require_parts(); }), "missing_parts");
    EXPECT_EQ(run(part, 4, "first"), expected.at(index)[0]);
    EXPECT_EQ(run(part, 2, "coarse", false), Numbers{});
    EXPECT_EQ(run(part, 3, "second"), expected.at(index)[1]);
    part.end_part();
  }
  Journal last = begin(Part{3, 3});
  last.require_parts();
  EXPECT_EQ(run(last, 4, "first"), Numbers{});
  EXPECT_EQ(run(last, 2, "coarse", false), (Numbers{0, 1}));
  EXPECT_EQ(run(last, 3, "second"), Numbers{});
}

TEST_F(JournalTest, AMarkerThatNoLongerHoldsIsRemovedFromTheStore) {
  Journal first = begin();
  run(first, 4);
  const auto holds = [](Index /*job*/, const Json& marker) { return marker.integer("") != 20; };
  EXPECT_EQ(first.review("job", 4, true, holds), 1);
  Journal second = begin();
  EXPECT_EQ(run(second, 4), Numbers{2});
}

TEST_F(JournalTest, NoMarkerOutlivesClosing) {
  Journal first = begin();
  run(first, 3);
  first.close();
  EXPECT_FALSE(first.is_worth_keeping());
  EXPECT_EQ(begin().left("job", 3, true), 3);
}

TEST_F(JournalTest, TheFirstProposalIsSettledOn) {
  EXPECT_EQ(begin().settle("tile", 64).integer(""), 64);
  EXPECT_EQ(begin().settle("tile", 128).integer(""), 64);
}

TEST_F(JournalTest, PartsLeaveTheirCountAndTheirRecipe) {
  EXPECT_FALSE(read_unfinished(*store).has_value());
  const std::string recipe = Json(Json::Object{{"version", 1}}).dump();
  begin(Part{1, 4, recipe});
  const Unfinished found = read_unfinished(*store).value_or(Unfinished{});
  EXPECT_EQ(found.parts, 4);
  EXPECT_EQ(found.recipe, recipe);
}

}  // namespace
}  // namespace voxmill::test
