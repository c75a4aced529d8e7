#include "io/source.hpp"

#include <algorithm>

#include "hyperslab/error.hpp"

namespace hyperslab {
namespace {

class MemorySource final : public Source {
   public:
    MemorySource(BytesView bytes, std::shared_ptr<const void> owner)
        : bytes_(bytes), owner_(std::move(owner)) {}

    void read(std::uint64_t offset, MutableBytesView out) const override {
        require(offset, out.size());
        std::ranges::copy(bytes_.subspan(offset, out.size()), out.begin());
    }
    void require(std::uint64_t offset, std::uint64_t size_bytes) const override {
        if (offset > bytes_.size() || size_bytes > bytes_.size() - offset) {
            throw CorruptFileError(concat("the metadata is truncated or damaged: it has ",
                                          bytes_.size(), " bytes, but ", size_bytes,
                                          " are wanted from byte ", offset));
        }
    }
    [[nodiscard]] std::uint64_t size_bytes() const override { return bytes_.size(); }
    [[nodiscard]] const std::string& path() const override { return no_path_; }
    [[nodiscard]] RequestLimits limits() const override { return {.skip_bytes = 256}; }

   private:
    BytesView bytes_;
    std::shared_ptr<const void> owner_;
    std::string no_path_;
};

}  // namespace

std::shared_ptr<const Source> memory_source(Bytes bytes) {
    auto owner = std::make_shared<const Bytes>(std::move(bytes));
    const BytesView view(*owner);
    return memory_source(view, std::move(owner));
}

std::shared_ptr<const Source> memory_source(BytesView bytes, std::shared_ptr<const void> owner) {
    return std::make_shared<MemorySource>(bytes, std::move(owner));
}

}  // namespace hyperslab
