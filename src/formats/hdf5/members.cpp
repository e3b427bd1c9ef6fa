#include "formats/hdf5/members.h"

#include <map>

#include "base/error.h"

namespace voxmill {
namespace {

// The search ends at this depth, and goes into no further group after so many members.
constexpr Index deepest = 6;
constexpr std::size_t enough_members = 20000;
constexpr Index most_members_of_group = 65536;

}  // namespace

bool is_below(std::string_view path, std::string_view group) {
  return path.starts_with(group) && (path.size() == group.size() || path[group.size()] == '/');
}

std::vector<Member> list_members(const hdf5::Object& root) {
  std::vector<Member> members{{"", root}};
  std::map<std::string, int> visits;
  for (std::size_t i = 0; i < members.size() && members.size() < enough_members; ++i) {
    const Member group = members[i];
    if (!group.object || !group.object->is_group() ||
        std::ranges::count(group.path, '/') == deepest)
      continue;
    // Links may give a group a second place, or run in circles. An NXcollection is skipped because
    // it lists every motor of the beamline.
    if (group.nexus_class == "NXcollection" || ++visits[group.object->identity()] > 2) continue;
    if (group.object->count_members() > most_members_of_group) {
      fail(ErrorKind::unsupported,
           "{0}/ has more members than the limit of {1} for a search. Name a dataset after the "
           "file, as in ::{0}/NAME.",
           group.path, most_members_of_group);
    }
    for (const std::string& name : group.object->names(most_members_of_group)) {
      Member& member = members.emplace_back(Member{group.path + "/" + name});
      try {
        member.nexus_class =
            member.object.emplace(group.object->at(name)).text_attribute("NX_class");
      } catch (const Error& error) {
        member.object.reset();
        member.problem = error.what();
      }
    }
  }
  return members;
}

}  // namespace voxmill
