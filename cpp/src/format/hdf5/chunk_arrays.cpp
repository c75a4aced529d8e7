// The indexes that are arrays with an entry for each chunk: the fixed and the extensible one.
#include "format/hdf5/chunk_index.hpp"

namespace hyperslab::hdf5 {
namespace {

constexpr std::string_view fixed_array = "a fixed array of chunks";
constexpr std::string_view extensible_array = "an extensible array of chunks";

/// Consecutive entries, from the number `begin` up to `end`.
struct EntryRun {
    /// `no_address` if they were never stored.
    Address address;
    std::uint64_t begin;
    std::uint64_t end;
};

/// What the blocks of both arrays have in common.
struct ArrayBlocks {
    Metadata& metadata;
    std::string_view what;
    std::uint64_t entry_bytes = 0;
    std::uint64_t page_entries = 0;

    /// The signature, the version, the kind of entries and the address of the array's header.
    [[nodiscard]] std::uint64_t head_bytes() const { return 6 + metadata.address_bytes(); }
    [[nodiscard]] Address address_at(Address list, std::uint64_t place) const {
        return metadata.at(list + place * metadata.address_bytes(), metadata.address_bytes(), what)
            .address();
    }
    [[nodiscard]] bool has_bit(Address bitmap, std::uint64_t place) const {
        return (metadata.at(bitmap + place / 8, 1, what).u8() & 0x80 >> place % 8) != 0;
    }
    /// The page that holds an entry, given all pages. Each is followed by its own checksum.
    [[nodiscard]] EntryRun page_of(const EntryRun& pages, std::uint64_t number, Address bitmap,
                                   std::uint64_t first_bit) const {
        const std::uint64_t page = (number - pages.begin) / page_entries;
        const std::uint64_t begin = pages.begin + page * page_entries;
        const std::uint64_t count = std::min(page_entries, pages.end - begin);
        if (!has_bit(bitmap, first_bit + page)) return {no_address, begin, begin + count};
        const Address address =
            pages.address + page * (page_entries * entry_bytes + checksum_bytes);
        metadata.verify(address, count * entry_bytes, "", what);
        return {address, begin, begin + count};
    }

    /// `run_of(number)` gives a run that holds this entry, and has checked its bytes.
    template <class RunOf>
    void search(const DatasetHeader& dataset, WantedChunks& wanted, const RunOf& run_of) const {
        const ChunkNumbers numbers(metadata, dataset, wanted);
        Allowance allowance(metadata);
        for (EntryRun run{no_address, 0, 0}; !wanted.ended();) {
            const std::uint64_t number = numbers.number_of(wanted.current());
            if (number >= run.end) {
                run = run_of(number);
                if (run.end == UINT64_MAX) return;
                allowance.spend(
                    0, run.address == no_address ? 1 : (run.end - run.begin) * entry_bytes, what);
            }
            if (run.address == no_address) {
                wanted.seek(numbers.key_of(run.end));
                continue;
            }
            const Address place = run.address + (number - run.begin) * entry_bytes;
            const ChunkEntry entry(metadata.at(place, entry_bytes, what), dataset);
            if (entry.address == no_address) {
                wanted.next();
            } else {
                wanted.take(metadata.offset_of(entry.address), entry.stored_bytes,
                            entry.filter_mask);
            }
        }
    }
};

/// The first entries are in its index block. Then come groups of data blocks, in which first the
/// blocks' size doubles and then their number, and so on. The index block lists the data blocks of
/// the first groups, and for each later group a secondary block that lists them.
class ExtensibleArray : public ArrayBlocks {
   public:
    ExtensibleArray(Metadata& metadata_, Address address)
        : ArrayBlocks{metadata_, extensible_array} {
        const std::uint64_t size_bytes =
            12 + 6 * metadata.length_bytes() + metadata.address_bytes();
        Fields fields = metadata.checked_at(address, size_bytes, "EAHD", what);
        fields.version(0, 0);
        fields.skip(1);
        entry_bytes = fields.u8();
        const unsigned number_bits = fields.u8();
        inline_entries_ = fields.u8();
        min_entries_ = fields.u8();
        const std::uint64_t min_blocks = fields.u8();
        const unsigned page_bits = fields.u8();
        fields.skip(4 * metadata.length_bytes());  // statistics
        used_entries_ = fields.length();
        fields.length();
        index_block_ = fields.address();
        if (!std::has_single_bit(min_entries_) || !std::has_single_bit(min_blocks) ||
            entry_bytes == 0 || number_bits > 56 || page_bits > 32 ||
            std::cmp_less(number_bits + 1,
                          std::countr_zero(min_entries_ * min_blocks * min_blocks))) {
            fields.damaged("has blocks of impossible sizes");
        }
        page_entries = std::uint64_t{1} << page_bits;
        number_bytes_ = (number_bits + 7) / 8;
        groups_ = 1 + number_bits - std::countr_zero(min_entries_);
        listed_groups_ = 2 * static_cast<std::uint64_t>(std::countr_zero(min_blocks));
        listed_blocks_ = 2 * (min_blocks - 1);
        if (index_block_ == no_address) used_entries_ = 0;
    }

    [[nodiscard]] EntryRun run_of(std::uint64_t number) const {
        if (number >= used_entries_) return {no_address, number, UINT64_MAX};
        const Address entries = index_block_ + head_bytes();
        const Address listed = entries + inline_entries_ * entry_bytes;
        const std::uint64_t addresses = listed_blocks_ + groups_ - listed_groups_;
        metadata.verify(index_block_, listed - index_block_ + addresses * metadata.address_bytes(),
                        "EAIB", what);
        if (number < inline_entries_) return {entries, 0, inline_entries_};

        const std::uint64_t group =
            std::bit_width((number - inline_entries_) / min_entries_ + 1) - 1;
        if (group >= groups_) metadata.damaged(index_block_, what, "is too short for its dataset");
        const std::uint64_t first =
            inline_entries_ + ((std::uint64_t{1} << group) - 1) * min_entries_;
        const std::uint64_t blocks = std::uint64_t{1} << group / 2;
        const std::uint64_t block_entries = min_entries_ << (group + 1) / 2;
        const std::uint64_t block = (number - first) / block_entries;
        const std::uint64_t pages = block_entries > page_entries ? block_entries / page_entries : 0;
        EntryRun run{no_address, first + block * block_entries,
                     first + (block + 1) * block_entries};

        const std::uint64_t prefix_bytes = head_bytes() + number_bytes_;
        Address bitmap = no_address;
        if (group < listed_groups_) {
            const std::uint64_t earlier_blocks = 2 * (blocks - 1) + group % 2 * blocks;
            run.address = address_at(listed, earlier_blocks + block);
        } else {
            const Address secondary = address_at(listed, listed_blocks_ + group - listed_groups_);
            if (secondary == no_address) return {no_address, first, first + blocks * block_entries};
            bitmap = secondary + prefix_bytes;
            const Address list = bitmap + blocks * ((pages + 7) / 8);
            metadata.verify(secondary, list - secondary + blocks * metadata.address_bytes(), "EASB",
                            what);
            run.address = address_at(list, block);
        }
        if (run.address == no_address) return run;
        metadata.verify(run.address, prefix_bytes + (pages > 0 ? 0 : block_entries * entry_bytes),
                        "EADB", what);
        run.address += prefix_bytes + (pages > 0 ? checksum_bytes : 0);
        return pages > 0 ? page_of(run, number, bitmap, block * pages) : run;
    }

   private:
    Address index_block_;
    std::uint64_t used_entries_;
    std::uint64_t inline_entries_;
    std::uint64_t min_entries_;
    std::uint64_t number_bytes_;
    std::uint64_t groups_;
    std::uint64_t listed_groups_;
    std::uint64_t listed_blocks_;
};

}  // namespace

void search_fixed_array(Metadata& metadata, const DatasetHeader& dataset, WantedChunks& wanted) {
    ArrayBlocks array{metadata, fixed_array};
    const std::uint64_t size_bytes = 8 + metadata.length_bytes() + metadata.address_bytes();
    Fields fields = metadata.checked_at(dataset.data, size_bytes, "FAHD", fixed_array);
    fields.version(0, 0);
    fields.skip(1);
    array.entry_bytes = fields.u8();
    const unsigned page_bits = fields.u8();
    const std::uint64_t count = fields.length();
    const Address block = fields.address();
    if (block == no_address) return;
    if (array.entry_bytes == 0 || page_bits > 32 || count > metadata.file_bytes()) {
        fields.damaged("has an impossible size");
    }
    array.page_entries = std::uint64_t{1} << page_bits;

    const bool has_pages = count > array.page_entries;
    const Address body = block + array.head_bytes();
    const std::uint64_t body_bytes =
        has_pages ? ((count - 1) / array.page_entries + 8) / 8 : count * array.entry_bytes;
    metadata.verify(block, array.head_bytes() + body_bytes, "FADB", fixed_array);
    array.search(dataset, wanted, [&](std::uint64_t number) {
        if (number >= count) metadata.damaged(block, fixed_array, "is too short for its dataset");
        if (!has_pages) return EntryRun{body, 0, count};
        return array.page_of({body + body_bytes + checksum_bytes, 0, count}, number, body, 0);
    });
}

void search_extensible_array(Metadata& metadata, const DatasetHeader& dataset,
                             WantedChunks& wanted) {
    const ExtensibleArray array(metadata, dataset.data);
    array.search(dataset, wanted, [&](std::uint64_t number) { return array.run_of(number); });
}

}  // namespace hyperslab::hdf5
