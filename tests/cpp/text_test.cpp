#include <gtest/gtest.h>

#include "base/bytes.h"
#include "base/error.h"
#include "codec/checksum.h"
#include "text/csv_table.h"
#include "text/numbers.h"
#include "text/star.h"

namespace voxmill {
namespace {

using NumberRows = std::vector<std::vector<double>>;

std::vector<double> list_saved_as(std::string_view text) {
  const Path path = Path(testing::TempDir()) / "voxmill-list.txt";
  write_text(path, text);
  return read_number_list(path);
}

std::string why_list_is_refused(std::string_view text) {
  try {
    list_saved_as(text);
  } catch (const Error& error) {
    return std::string(error.code());
  }
  return "accepted";
}

TEST(Text, ListsTablesAndCellsAgreeOnANumber) {
  const auto has_x = [](const CsvTable& table) { return table.find({"x"}) ? 1 : 0; };
  for (const std::string number : {"-12.5", "-12,5", "\u221212.5", "\u201312,5", "\u00A0-1.25e1"}) {
    SCOPED_TRACE(number);
    EXPECT_EQ(saved_number(number), -12.5);
    EXPECT_EQ(read_numbers("angle\n" + number), NumberRows{{-12.5}});
    EXPECT_EQ(list_saved_as("angle\r\n" + number), std::vector{-12.5});
    EXPECT_EQ(to_real(CsvTable("title\ny;x\n1;" + number, has_x, "").number(0, 1)), -12.5);
  }
}

TEST(Text, AHeaderTellsWhetherACommaSeparatesWholeNumbers) {
  EXPECT_EQ(read_numbers("tilt,dose\n-60,3\n-57,6\n"), (NumberRows{{-60, 3}, {-57, 6}}));
  EXPECT_EQ(read_numbers("tilt, in degrees\n-60,3\n-57,6\n"), (NumberRows{{-60.3}, {-57.6}}));
}

TEST(Text, AHeaderNamesTheWantedColumn) {
  const std::vector<std::string_view> keys{"tilt", "angle"};
  for (const char* const text :
       {"dose,Tilt (deg)\n3,-60\n6,-57\n", "my title\n;dose;angle\n0;3,5;-60\n1;7;-57\n",
        ";dose;angle\n;3;-60\n;6;-57\n", "dose\ttilt\n3\t-60\n6\t-57\n"})
    EXPECT_EQ(read_numbers(text, keys), (NumberRows{{-60}, {-57}})) << text;
  EXPECT_EQ(read_numbers("tilt,angle\n1,-60\n2,-57\n", keys), (NumberRows{{1, -60}, {2, -57}}));
}

TEST(Text, AnEmptyCellDoesNotShiftItsRow) {
  for (const char* const text :
       {"tilt,dose\n,3\n-57,6\n-54,9\n", "-60\t3\n\t6\n-54\t9\n", "1;;3\n2;-57;6\n3;-54;9\n"})
    EXPECT_THROW(read_numbers(text), Error) << text;
  EXPECT_EQ(read_numbers("-60;\n-57;6\n-54;9\n"), (NumberRows{{-60}, {-57, 6}, {-54, 9}}));
}

TEST(Text, FullWidthCharactersAreAscii) {
  EXPECT_EQ(saved_number("\uFF0D\uFF13\uFF0E\uFF15"), -3.5);
  EXPECT_EQ(CsvTable::key_of("x \uFF08um\uFF09"), "x");
}

TEST(Text, AListWithNumberedRowsIsNotReadAsDecimals) {
  EXPECT_EQ(why_list_is_refused("12,0\n13,10\n14,20\n15,30\n16,40\n17,50\n18,60\n"),
            "several_columns");
  EXPECT_EQ(why_list_is_refused("frame,angle\n12,0\n20,10\n"), "several_columns");
}

TEST(Text, OnlyAListMayHaveMissingValues) {
  EXPECT_TRUE(std::isnan(list_saved_as("nan\n1\n").at(0)));
  EXPECT_THROW(read_numbers("nan\n1\n"), Error);
  EXPECT_EQ(why_list_is_refused("1\ninf\n"), "not_a_number");
  EXPECT_EQ(why_list_is_refused("1\n#N/A\n3\n"), "not_a_number");
}

TEST(Text, BinaryFilesAreRefused) {
  EXPECT_EQ(why_list_is_refused("PK\3\4 12"), "not_text");
  EXPECT_EQ(why_list_is_refused({"II*\0", 4}), "not_text");
}

TEST(Text, ARowOfAStarFileMayBeginLikeABlock) {
  const auto tables = read_star("data_picks\nloop_\n_rlnTomoName\n_rlnX\ndata_01 5\ndata_02 6\n");
  ASSERT_EQ(tables.size(), 1);
  EXPECT_EQ(tables[0].rows, (std::vector<Row>{{"data_01", "5"}, {"data_02", "6"}}));
}

TEST(Checksum, Crc32cHasItsPublishedCheckValue) {
  EXPECT_EQ(checksum_crc32c(bytes_of(std::string_view("123456789"))), 0xE3069283U);
  EXPECT_EQ(checksum_crc32c({}), 0U);
}

}  // namespace
}  // namespace voxmill
