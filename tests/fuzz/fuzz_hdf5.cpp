// Walks a whole HDF5 file: every group, every path, every dataset's table.
#include <cstdint>
#include <deque>
#include <set>
#include <string>

#include "format/hdf5/walker.hpp"
#include "table_checks.hpp"

namespace {

using namespace hyperslab;

void visit_dataset(hdf5::Walker& walker, hdf5::Address address, const std::string& path) {
    const hdf5::DatasetHeader header = walker.dataset(address);
    const TablePtr table = walker.table(header, path, walker.chunk_index(header));
    // Whatever the file says, a dataset's blocks start inside it.
    for (std::size_t block = 0; block < table->blocks.size(); ++block) {
        for (std::size_t axis = 0; axis < table->ndim(); ++axis) {
            fuzz::require(table->boxes[block].lo(axis) <= table->shape[axis]);
        }
    }
    fuzz::check_table(*table);
}

void walk(hdf5::Walker& walker, hdf5::Address root) {
    constexpr std::size_t max_objects = 200;
    std::deque<std::string> waiting{""};
    std::set<hdf5::Address> seen;
    for (; !waiting.empty() && seen.size() < max_objects; waiting.pop_front()) {
        try {
            const std::string& path = waiting.front();
            const std::optional<hdf5::Object> object = walker.find(root, path);
            if (!object || !seen.insert(object->address).second) continue;
            if (object->dataset) visit_dataset(walker, object->address, path);
            if (!object->group) continue;
            const auto links = walker.links(object->address);
            for (const hdf5::Link& link : *links) {
                waiting.push_back(path + "/" + link.name);
            }
        } catch (const Error&) {
            continue;
        }
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const auto storage = std::make_shared<Storage>("fuzz.h5");
    const auto file = memory_source(std::as_bytes(std::span(data, size)), nullptr);
    try {
        hdf5::Walker first(hdf5::Pages(storage, file, size));
        first.read_ahead(2);
        hdf5::Walker second(hdf5::Pages(storage, file, size, first.metadata().pages().snapshot()));
        if (const auto root = second.metadata().superblock().root) walk(second, *root);
    } catch (const Error&) {
        return 0;
    }
    return 0;
}
