#include "format/hdf5/conversion.hpp"

#include <map>

#include "system/threads.hpp"

namespace hyperslab::hdf5 {
namespace {

class Converter {
   public:
    Converter(Metadata& metadata, GlobalHeap& heap, Cells& cells)
        : metadata_(metadata), heap_(heap), cells_(cells), allowance_(metadata) {}

    void convert_all(const StoredType& type, MutableBytesView bytes) {
        if (!type.varies) return convert_fixed(type, bytes);
        for (; !bytes.empty(); bytes = bytes.subspan(type.stored.size_bytes)) {
            convert_one(type, bytes.first(type.stored.size_bytes));
        }
    }

   private:
    void convert_one(const StoredType& type, MutableBytesView cell) {
        if (type.kind == StoredType::Kind::array) return convert_all(*type.base, cell);
        for (const auto& [name, offset, member] : type.members) {
            convert_all(*member, cell.subspan(offset, member->stored.size_bytes));
        }
        if (type.kind != StoredType::Kind::string && type.kind != StoredType::Kind::sequence)
            return;
        const std::uint64_t place = fetch(type, cell);
        std::memcpy(cell.data(), &place, sizeof place);
    }

    /// Returns its place among the parts.
    std::uint64_t fetch(const StoredType& type, BytesView cell) {
        constexpr std::string_view what = "a value of varying length";
        Fields fields = metadata_.over(cell, 0, what);
        const bool is_text = type.kind == StoredType::Kind::string;
        const std::uint64_t size_bytes =
            fields.u32() * (is_text ? 1 : type.base->stored.size_bytes);
        const Address address = fields.address();
        const std::uint32_t number = fields.u32();
        const std::uint64_t place = cells_.parts.size();
        if (size_bytes == 0 || address == 0) {
            cells_.parts.emplace_back();
            return place;
        }

        Fields object = collection(address).object(metadata_, number, what);
        if (object.remaining() != size_bytes) object.damaged("is not as long as its cell says");
        const BytesView stored = object.take(size_bytes);
        const bool nests = !is_text && type.base->needs_conversion;
        if (Cells::may_be_shared(type, size_bytes)) {
            const auto [known, is_new] = shared_.try_emplace({stored.data(), &type}, place);
            if (!is_new) return known->second;
        }
        if (place % 65536 == 0) poll_interrupt();
        cells_.parts.push_back(stored);
        if (nests) {
            allowance_.spend(address, size_bytes, what);
            const auto copy = std::make_shared<Bytes>(stored.begin(), stored.end());
            cells_.owners.push_back(copy);
            cells_.parts.back() = *copy;
            convert_all(*type.base, *copy);
        }
        return place;
    }

    const Collection& collection(Address address) {
        if (last_ != nullptr && last_->address() == address) return *last_;
        const Collection*& held = held_[address];
        if (held == nullptr) {
            const auto found = heap_.collection(metadata_, address);
            held_bytes_.spend(address, found->size_bytes(), "a global heap");
            cells_.owners.push_back(found);
            held = found.get();
        }
        return *(last_ = held);
    }

    Metadata& metadata_;
    GlobalHeap& heap_;
    Cells& cells_;
    Allowance allowance_;
    Allowance held_bytes_{metadata_};
    const Collection* last_ = nullptr;
    std::map<Address, const Collection*> held_;
    std::map<std::pair<const std::byte*, const StoredType*>, std::uint64_t> shared_;
};

}  // namespace

void convert_stored(Metadata& metadata, GlobalHeap& heap, Cells& cells) {
    const StoredType& type = *cells.type;
    if (type.varies) cells.parts.reserve(cells.bytes.size() / type.stored.size_bytes);
    Converter(metadata, heap, cells).convert_all(type, cells.bytes);
}

}  // namespace hyperslab::hdf5
