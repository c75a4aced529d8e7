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

    /// `path` and `step` name the table. The references must outlive the builder.
    TableBuilder(const std::shared_ptr<Storage>& storage, const std::string& path, Index step,
                 std::endian order, const SubfileSource& subfile_source);

    void add(const StoredBlock& block);
    /// The blocks of a global value stand alone if there are several.
    TablePtr finish() &&;

   private:
    struct Value {
        std::size_t size_bytes;
        std::int32_t writer;
    };

    void start_table(const Summary& description);
    void add_array(const StoredBlock& block);
    void add_extremes(const StoredBlock& block);
    void add_values();
    std::uint32_t source_of(std::uint64_t subfile);
    std::uint32_t codec_of(const Filter& filter);

    const std::shared_ptr<Storage>& storage_;
    const std::string& path_;
    Index step_;
    std::endian order_;
    const SubfileSource& subfile_source_;

    Describer describer_;
    std::shared_ptr<BlockTable> table_;
    std::map<std::uint64_t, std::uint32_t> sources_;
    Index joined_start_ = 0;
    /// Values wait for the end, since the longest string decides the size of a cell.
    std::vector<Value> values_;
    Bytes value_bytes_;
};

}  // namespace hyperslab::bp
