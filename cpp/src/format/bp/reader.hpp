// A BP3, BP4 or BP5 dataset: metadata in, block tables out.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "format/bp/catalog.hpp"
#include "format/bp/description.hpp"
#include "format/bp/parser.hpp"
#include "index/block_table.hpp"

namespace hyperslab::bp {

/// The const methods are thread-safe. All throw CorruptFileError or UnsupportedError with the
/// dataset's name, and std::out_of_range for a step that does not hold the variable.
class Reader {
   public:
    /// `path` is absolute, and only locates the subfiles. Damage after the first step does not
    /// throw: see `damage`.
    Reader(std::shared_ptr<Storage> storage, std::string path, Metadata metadata);

    /// Takes up the steps that newer metadata of the same dataset adds. No other call may run
    /// meanwhile. Ids and tables stay valid.
    void extend(Metadata metadata);
    /// Frees the metadata, after which only the catalog can be used. No other call may run
    /// meanwhile.
    void close();

    [[nodiscard]] const Header& header() const { return header_; }
    [[nodiscard]] const Catalog& catalog() const { return catalog_; }
    /// Why the steps after the last cannot be read; empty if nothing is wrong.
    [[nodiscard]] const std::string& damage() const { return damage_; }

    /// Builds no table.
    [[nodiscard]] Description describe(Id variable, Step step) const;
    /// Built at each call. A global value has only the block of its first writer.
    [[nodiscard]] TablePtr table(Id variable, Step step) const;
    /// The same, but a global value has the block of every writer, each standing alone.
    [[nodiscard]] TablePtr all_blocks(Id variable, Step step) const;
    /// For flattened steps: how many of an array's blocks came from each step that has any.
    [[nodiscard]] std::vector<std::size_t> blocks_per_stored_step(Id variable) const;

   private:
    void scan();
    void visit(Id variable, Step step, const BlockVisitor& visitor) const;
    [[nodiscard]] TablePtr build(Id variable, Step step, bool every_value) const;
    [[nodiscard]] std::string label(Id variable, Step step) const;
    [[nodiscard]] std::string subfile_path(std::uint64_t subfile) const;

    std::shared_ptr<Storage> storage_;
    std::string path_;
    Metadata metadata_;
    Header header_;
    Catalog catalog_;
    std::unique_ptr<Parser> parser_;
    std::string damage_;
};

}  // namespace hyperslab::bp
