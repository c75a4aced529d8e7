// From a variable's blocks in one step to its block table.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "format/bp/description.hpp"

namespace hyperslab::bp {

class TableBuilder {
   public:
    using SubfileSource = std::function<std::shared_ptr<const Source>(std::uint64_t subfile)>;

    /// `table` is empty, and has the description's type and shape. The references must outlive
    /// the builder.
    TableBuilder(BlockTable& table, const Description& description, std::endian order,
                 const SubfileSource& subfile_source);

    /// Returns whether further blocks belong in the table.
    bool add(const StoredBlock& block);
    void finish();

   private:
    void add_value(const StoredBlock& block);
    void add_array(const StoredBlock& block);
    void add_extremes(const StoredBlock& block);
    std::uint32_t source_of(std::uint64_t subfile);
    std::uint32_t codec_of(const Filter& filter);

    BlockTable& table_;
    const Description& description_;
    std::endian order_;
    const SubfileSource& subfile_source_;
    std::map<std::uint64_t, std::uint32_t> sources_;
    Bytes values_;
    Index joined_start_ = 0;
};

}  // namespace hyperslab::bp
