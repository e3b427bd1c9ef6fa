"""What is public stays: Python's names, the C++ headers and the commands' flags."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "compatibility"))

import surface

HEADER = """
#include "voxmill/error.h"
namespace voxmill {
enum class Kind : std::uint8_t { one, two, };
struct Options {
  int levels = 3;  ///< A comment; with (brackets.
  std::function<void(int)> note;
  std::array<double, 2> to{0, 1};
};
class VOXMILL_API Thing {
 public:
  Kind kind() const { return kind_; }
  int size(const std::map<char, int>& ranges, const Options& options = {}) const;
 private:
  Kind kind_;
};
VOXMILL_API Thing open(int level);
VOXMILL_API Thing open(double scale, bool all = false);
}
"""


@pytest.fixture(scope="module")
def current():
    return surface.current()


def test_nothing_has_gone(current):
    gone = surface.lacking(current, surface.listed())
    assert not gone, "These have gone or changed, which breaks users:\n" + "\n".join(gone)


def test_nothing_is_public_unless_it_is_listed(current):
    new = surface.lacking(surface.listed(), current)
    assert not new, (
        "These are new. If they are to stay for good, and no call needs to change for them, "
        "run python tests/compatibility/surface.py:\n" + "\n".join(new)
    )


@pytest.mark.parametrize(
    ("old", "new", "gone"),
    [
        ("one, two", "one, two, three", []),
        ("to{0, 1};", "to{0, 1}; bool more;", []),
        ("int level)", "int finest, bool more = false)", []),
        ("Kind kind_;", "", []),
        ("bool all = false", "bool all = true", ["open()': 1 bool = false"]),
        ("one, two", "two, one", ["Kind: 0 one", "Kind: 1 two"]),
        ("= 3", "= 4", ["Options::levels: 0 int = 3"]),
        ("note;", "note; bool more;", ["Options::to: 2 std::array<double, 2>{0, 1}"]),
        ("> note", "> remark", ["Options::note"]),
        ("options = {}", "options", ["Thing::size(): 1 const Options& = {}"]),
        ("kind() const", "kind()", ["Thing::kind(): const"]),
        ("VOXMILL_API Thing open(double scale, bool all = false);", "", ["open()'"]),
    ],
)
def test_which_changes_to_a_header_break_users(old, new, gone):
    before, after = (surface.header_surface("a.h", t) for t in (HEADER, HEADER.replace(old, new)))
    assert surface.lacking(after, before) == [f"c++ a.h {line}" for line in gone]
