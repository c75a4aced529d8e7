#include "format/hdf5/conversion.hpp"

#include <map>

#include "system/threads.hpp"

namespace hyperslab::hdf5 {
namespace {

void pad_with_zeros(const StoredType& type, MutableBytesView cell) {
    auto end = cell.end();
    if (type.padding == StoredType::Padding::one_zero) {
        end = std::ranges::find(cell, std::byte{0});
    } else {
        while (end != cell.begin() && end[-1] == std::byte{' '}) --end;
    }
    std::fill(end, cell.end(), std::byte{0});
}

void widen_integer(const StoredType& type, MutableBytesView cell) {
    const bool is_big = type.stored.swapped == (std::endian::native == std::endian::little);
    if (is_big) std::ranges::reverse(cell);
    const std::uint64_t raised = Fields(cell, "", 0, {}).number(cell.size())
                                 << (64 - type.first_bit - type.bit_count);
    const unsigned unused_bits = 64 - type.bit_count;
    const std::uint64_t value = type.stored.kind == DataType::Kind::signed_integer
                                    ? static_cast<std::int64_t>(raised) >> unused_bits
                                    : raised >> unused_bits;
    for (std::size_t i = 0; i < cell.size(); ++i) cell[i] = static_cast<std::byte>(value >> 8 * i);
    if (is_big) std::ranges::reverse(cell);
}

class Converter {
   public:
    Converter(Metadata& metadata, GlobalHeap& heap, Cells& cells)
        : metadata_(metadata), heap_(heap), cells_(cells), allowance_(metadata) {}

    void convert_all(const StoredType& type, MutableBytesView bytes) {
        if (!type.needs_conversion) return;
        for (; !bytes.empty(); bytes = bytes.subspan(type.stored.size_bytes)) {
            convert_one(type, bytes.first(type.stored.size_bytes));
        }
    }

   private:
    void convert_one(const StoredType& type, MutableBytesView cell) {
        switch (type.kind) {
            case StoredType::Kind::record:
                for (const auto& [name, offset, member] : type.members) {
                    convert_all(*member, cell.subspan(offset, member->stored.size_bytes));
                }
                return;
            case StoredType::Kind::array:
                return convert_all(*type.base, cell);
            case StoredType::Kind::string:
            case StoredType::Kind::sequence: {
                const std::uint64_t place = fetch(type, cell);
                std::memcpy(cell.data(), &place, sizeof place);
                return;
            }
            default:
                return type.bit_count > 0 ? widen_integer(type, cell) : pad_with_zeros(type, cell);
        }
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
