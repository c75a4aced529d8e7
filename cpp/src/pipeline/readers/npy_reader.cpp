#include "pipeline/readers/npy_reader.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "format/npy/npy.hpp"
#include "pipeline/sample_order.hpp"
#include "read/read.hpp"

namespace hyperslab::pipeline {
namespace {

/// Files below these sizes are read in one request, since opening them properly and planning the
/// read would cost more than copying their bytes twice, or reading bytes outside the region.
constexpr std::size_t small_file_bytes = std::size_t{256} << 10;
constexpr std::size_t small_file_bytes_for_region = std::size_t{16} << 10;

class NpyReader {
   public:
    NpyReader(const std::string& root, std::vector<std::string> names, Region region)
        : root_(root.ends_with('/') ? root : root + '/'),
          names_(std::move(names)),
          region_(std::move(region)),
          folder_(root) {}

    void run(Inputs inputs, Task& task) {
        const std::string& name = names_.at(static_cast<std::size_t>(Draw::of(*inputs[0]).id));
        task.result.source = name;
        const bool whole = inputs[1] == nullptr && inputs[2] == nullptr;
        const std::size_t limit = whole ? small_file_bytes : small_file_bytes_for_region;
        if (last_file_bytes_.load(std::memory_order_relaxed) < limit) {
            const Scratch memory(limit);
            thread_local npy::Header header;
            if (load_small(name, memory.view(), header)) {
                return copy_small(header, memory.data() + header.data_offset, inputs, task);
            }
        }
        read_planned(name.starts_with('/') ? name : root_ + name, inputs, task);
    }

   private:
    /// False for a file that is not small, or has any fault, which `read_planned` then names.
    bool load_small(const std::string& name, MutableBytesView memory, npy::Header& header) const {
        const BytesView bytes = folder_.read_start(name, memory);
        if (bytes.empty()) return false;
        try {
            npy::parse_header(bytes, header);
        } catch (const Error&) {
            return false;
        }
        return header.data_bytes <= bytes.size() - header.data_offset;
    }

    void copy_small(const npy::Header& header, std::byte* cells, Inputs inputs, Task& task) const {
        if (inputs[1] == nullptr && inputs[2] == nullptr && !header.fortran_order &&
            !header.type.swapped) {
            std::memcpy(task.allocate(type_of(header), header.shape).data, cells,
                        header.data_bytes);
            return;
        }
        deliver(header, inputs, task, [&](const Box& box, const ArrayView& out) {
            Extents stored = header.shape;
            if (header.fortran_order) std::ranges::reverse(stored);
            ArrayView all = ArrayView::dense(cells, stored, header.type.size_bytes);
            if (header.fortran_order) std::ranges::reverse(all.strides);
            copy_array(all.from(box.start), out, box.count, header.type.size_bytes);
        });
    }

    void read_planned(const std::string& path, Inputs inputs, Task& task) {
        const auto storage = std::make_shared<Storage>(path, local_file_system(), 0);
        const std::uint64_t file_bytes = storage->file_system().require(path, path).size_bytes;
        last_file_bytes_.store(file_bytes, std::memory_order_relaxed);
        const std::shared_ptr<const Source> source = storage->file(path);
        const auto location = npy::Location::whole_file(source->size_bytes());
        const npy::Header header = with_context([&path] { return path; },
                                                [&] {
                                                    npy::Header found =
                                                        npy::read_header(*source, location);
                                                    if (found.pickled) npy::refuse_pickles();
                                                    return found;
                                                });
        deliver(header, inputs, task, [&](const Box& box, const ArrayView& out) {
            ReadOptions options;
            options.threads = task.threads;
            task.warnings = read(npy::make_table(storage, "data", header, source, location),
                                 Selection::of(box), out, options);
        });
    }

    void deliver(const npy::Header& header, Inputs inputs, Task& task,
                 const BoxReader& read) const {
        cut(region_.resolve(header.shape, "", inputs[1], inputs[2]), header.shape, type_of(header),
            inputs[3], task, read);
    }

    static CellType type_of(const npy::Header& header) {
        const DataType::Kind kind = header.type.kind;
        const bool number = kind != DataType::Kind::opaque && kind != DataType::Kind::text;
        return {header.type, number ? "" : header.descr};
    }

    std::string root_;
    std::vector<std::string> names_;
    Region region_;
    LocalFolder folder_;
    /// Of the last planned read: a guess at whether the next file is small. No result depends on
    /// it.
    std::atomic<std::uint64_t> last_file_bytes_{0};
};

}  // namespace

Operator npy_reader(const std::string& root, std::vector<std::string> names, Region region,
                    std::string layout) {
    auto reader = std::make_shared<NpyReader>(root, std::move(names), std::move(region));
    return {[reader = std::move(reader), layout = std::move(layout)](Inputs inputs, Task& task) {
        reader->run(inputs, task);
        task.result.set_layout(layout);
    }};
}

}  // namespace hyperslab::pipeline
