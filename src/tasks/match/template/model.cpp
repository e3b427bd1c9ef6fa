// The only file that knows gemmi's models.

#include "tasks/match/template/model.h"

#include <zlib.h>

#include <gemmi/c4322.hpp>
#include <gemmi/cif.hpp>
#include <gemmi/mmcif.hpp>
#include <gemmi/pdb.hpp>

#include "base/error.h"
#include "text/unicode.h"

namespace voxmill::matching {
namespace {

/// The most operators that all assemblies of a file may name. A large virus has some thousands.
constexpr Index most_operators = Index{1} << 20;

/// Reads until it has `limit` bytes or more. zlib passes on a file that is not gzipped as it is.
std::string read_content(const Path& path, Index limit) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), &gzclose);
  if (!file) fail_system(path.native(), "open it", errno);
  std::string text;
  std::array<char, 64 * kibibyte> piece{};
  for (int size = 1; size > 0 && std::ssize(text) < limit;
       text.append(piece.data(), std::max(size, 0)))
    size = gzread(file.get(), piece.data(), piece.size());
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status != Z_OK) fail(ErrorKind::corrupt, "it is cut short, or cannot be read.");
  return text;
}

bool has_line(std::string_view text, std::string_view start) {
  return text.starts_with(start) || text.find("\n" + std::string(start)) != std::string_view::npos;
}

std::string plain_text(std::string_view bytes) {
  std::string text = decode_text(bytes);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

/// Refuses huge ranges of operators, since gemmi expands a range such as (1-60) however long it is.
void check_operators(gemmi::cif::Document& document) {
  constexpr std::string_view numeric = "0123456789+ \t\r\n";
  Index count = 0;
  for (gemmi::cif::Block& block : document.blocks) {
    for (const std::string_view expression :
         block.find_values("_pdbx_struct_assembly_gen.oper_expression")) {
      for (std::size_t at = 0; (at = expression.find('-', at)) != std::string_view::npos;) {
        const std::string_view rest = trim(expression.substr(++at));
        const std::string_view last = rest.substr(0, rest.find_first_not_of(numeric));
        count += std::clamp<Index>(std::strtoll(std::string(last).c_str(), nullptr, 10), 0,
                                   most_operators + 1);
        if (count > most_operators) {
          throw std::length_error(fmt::format(
              "its assemblies name more operators than the limit of {}.", most_operators));
        }
      }
    }
  }
}

gemmi::Structure parse_model(const std::string& text) {
  try {
    if (!has_line(text, "data_")) return gemmi::read_pdb_from_memory(text.data(), text.size(), "");
    gemmi::cif::Document document = gemmi::cif::read_memory(text.data(), text.size(), "line");
    check_operators(document);
    return gemmi::make_structure(std::move(document));
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    fail(ErrorKind::corrupt, "it cannot be read as an atomic model: {}", error.what());
  }
}

/// Calls `action` with each atom of the chains that `part` names, or of all if it names none.
template <class Action>
void for_each_atom(const gemmi::Model& model, const gemmi::Assembly::Gen& part,
                   const Action& action) {
  const bool all = part.chains.empty() && part.subchains.empty();
  for (const gemmi::Chain& chain : model.chains) {
    for (const gemmi::Residue& residue : chain.residues) {
      if (all || std::ranges::count(part.chains, chain.name) > 0 ||
          std::ranges::count(part.subchains, residue.subchain) > 0)
        std::ranges::for_each(residue.atoms, action);
    }
  }
}

const gemmi::Assembly* find_assembly(const gemmi::Structure& structure, const std::string& name) {
  if (name == "none") return nullptr;
  std::vector<std::string> names;
  for (const gemmi::Assembly& assembly : structure.assemblies) {
    if (name.empty() || name == assembly.name) return &assembly;
    names.push_back(assembly.name);
  }
  names.emplace_back("none");
  if (!name.empty())
    fail(ErrorKind::mismatch, "it has no assembly '{}'. Choose from {}.", name,
         fmt::join(names, ", "));
  return nullptr;
}

double weight_of(const gemmi::Atom& atom) {
  using Table = gemmi::C4322<double>;
  const gemmi::El element = atom.element.elem;
  const bool known = element != gemmi::El::X && Table::has(element);
  return atom.occ * Table::get(known ? element : gemmi::El::C).calculate_sf(0);
}

}  // namespace

bool looks_like_model(const Path& path) {
  if (!is_file(path)) return false;
  try {
    const std::string text = plain_text(read_content(path, 1));
    const auto starts = std::array{"data_", "HEADER ", "REMARK ", "CRYST1", "ATOM ", "HETATM"};
    return text.substr(0, 512).find('\0') == std::string::npos &&
           std::ranges::any_of(starts, [&](const char* start) { return has_line(text, start); });
  } catch (const Error&) {
    return false;
  }
}

Model read_model(const Path& path, const std::string& assembly, Index budget) {
  return naming(path.native(), [&] {
    // gemmi holds each word of an mmCIF file as a string.
    const Index limit = budget / 16;
    const std::string bytes = read_content(path, limit);
    if (std::ssize(bytes) >= limit)
      fail(ErrorKind::memory, "the memory budget is too small for this model. Allow more.");
    const gemmi::Structure structure = parse_model(plain_text(bytes));
    Index count = 0;
    gemmi::Vec3 centroid;
    if (!structure.models.empty()) {
      for_each_atom(structure.models[0], {}, [&](const gemmi::Atom& atom) {
        ++count;
        centroid += atom.pos;
      });
    }
    if (count == 0) fail(ErrorKind::corrupt, "it holds no atoms.");
    centroid /= static_cast<double>(count);
    if (!std::isfinite(centroid.length()))
      fail(ErrorKind::corrupt, "the position of an atom is not a number.");
    Model model{.summary =
                    fmt::format("the model has {}, with their centroid at ({:.3f}, {:.3f}, {:.3f})",
                                counted(count, "atom"), centroid.x, centroid.y, centroid.z)};
    const gemmi::Assembly* const chosen = find_assembly(structure, assembly);
    std::vector<gemmi::Assembly::Gen> parts(1);
    parts[0].operators.resize(1);
    for (const gemmi::Assembly::Gen& part : chosen != nullptr ? chosen->generators : parts) {
      for (const gemmi::Assembly::Operator& copy : part.operators) {
        if ((std::ssize(model.atoms) + count) * 3 * Index{sizeof(Atom)} > budget)
          fail(ErrorKind::memory, "the memory budget is too small for this assembly. Allow more.");
        for_each_atom(structure.models[0], part, [&](const gemmi::Atom& atom) {
          const gemmi::Vec3 at = copy.transform.apply(atom.pos);
          if (!std::isfinite(at.length()) || !std::isfinite(atom.occ))
            fail(ErrorKind::corrupt, "an operator or an occupancy is not a number.");
          model.atoms.push_back({{at.x, at.y, at.z}, weight_of(atom)});
        });
      }
    }
    if (chosen != nullptr)
      model.summary += fmt::format("; its assembly {} has {}", chosen->name, model.atoms.size());
    if (model.atoms.empty())
      fail(ErrorKind::mismatch, "its assembly names no chain that it has. Pass `assembly=none`.");
    // Some programs write an occupancy of 0 for every atom.
    if (std::ranges::none_of(model.atoms, [](const Atom& atom) { return atom.weight > 0; })) {
      for (Atom& atom : model.atoms) atom.weight = 1;
    }
    model.summary += '.';
    return model;
  });
}

}  // namespace voxmill::matching
