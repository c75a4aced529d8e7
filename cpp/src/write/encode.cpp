#include "write/encode.hpp"

#include <limits>

#include "geometry/box_list.hpp"
#include "geometry/copy.hpp"
#include "number/dispatch.hpp"
#include "system/threads.hpp"
#include "system/vectorised.hpp"

namespace hyperslab {
namespace {

/// Small blocks share a task until it has about so much to do.
constexpr std::size_t task_bytes = 256 << 10;
constexpr std::size_t coded_task_bytes = 32 << 10;
constexpr std::size_t min_shared_copy_bytes = 64 << 10;

template <class Number>
void find_extremes(BytesView cells, std::byte* out) {
    using Limits = std::numeric_limits<Number>;
    // Each lane has its own extremes, since the compiler may not reorder comparisons of floats.
    constexpr std::size_t lanes = 128 / sizeof(Number);
    const std::size_t count = cells.size() / sizeof(Number);
    std::array<Number, lanes> low;
    std::array<Number, lanes> high;
    low.fill(Limits::has_infinity ? Limits::infinity() : Limits::max());
    high.fill(Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
    vectorised([&] {
        auto own_low = low;
        auto own_high = high;
        const auto take = [&](std::size_t first, std::size_t length) {
#pragma GCC unroll 1
            for (std::size_t lane = 0; lane < length; ++lane) {
                const auto value = load_number<Number>(cells, first + lane);
                own_low[lane] = value < own_low[lane] ? value : own_low[lane];
                own_high[lane] = value > own_high[lane] ? value : own_high[lane];
            }
        };
        const std::size_t whole = count / lanes * lanes;
        for (std::size_t first = 0; first < whole; first += lanes) take(first, lanes);
        take(whole, count - whole);
        low = own_low;
        high = own_high;
    });
    std::array<Number, 2> found{std::ranges::min(low), std::ranges::max(high)};
    if (found[0] > found[1]) found.fill(Limits::quiet_NaN());
    // x86's long double has 6 bytes of padding, which hold anything.
    constexpr std::size_t value_bytes =
        Limits::digits == 64 && !Limits::is_integer ? 10 : sizeof(Number);
    std::memcpy(out, &found[0], value_bytes);
    std::memcpy(out + sizeof(Number), &found[1], value_bytes);
}

std::size_t bytes_in(const BlockToEncode& block) {
    return static_cast<std::size_t>(cell_count(block.count)) * block.type.size_bytes;
}

struct Outcome {
    EncodedBlock block{};
    Buffer room;

    void make(const BlockToEncode& source) {
        BytesView cells(source.cells, bytes_in(source));
        const bool copies = !source.strides.empty() && !cells.empty();
        const Scratch dense(copies ? cells.size() : 0);
        if (copies) {
            copy_dense(source, dense.data(), 1);
            cells = dense.view();
        }
        block.extremes = {};
        if (source.wants_extremes && !cells.empty()) {
            with_number_type(source.type, [&]<class Number>(Number) {
                if constexpr (std::is_arithmetic_v<Number>) {
                    find_extremes<Number>(cells, block.extremes.data());
                } else {
                    find_extremes<std::uint16_t>(cells, block.extremes.data());
                }
            });
        }
        block.stored =
            source.encoder ? (*source.encoder)({source.type, source.count}, cells, room) : cells;
        if (copies && block.stored.data() == cells.data()) {
            const MutableBytesView kept = room.room(cells.size());
            std::ranges::copy(cells, kept.data());
            block.stored = kept;
        }
    }
};

}  // namespace

void copy_dense(const BlockToEncode& block, std::byte* room, int threads) {
    const std::size_t ndim = block.count.size();
    const std::size_t cell_bytes = block.type.size_bytes;
    const ArrayView from{const_cast<std::byte*>(block.cells),
                         {block.strides.begin(), block.strides.end()}};
    const ArrayView to = ArrayView::dense(room, block.count, cell_bytes);
    if (threads == 0) threads = default_threads();
    // Each thread fills huge pages of its own, if there are enough.
    const std::size_t share_bytes = std::clamp(bytes_in(block) / threads + 1, min_shared_copy_bytes,
                                               threads > 1 ? 2 * huge_page_bytes : SIZE_MAX);
    const Corners whole(Box{Extents(ndim), {block.count.begin(), block.count.end()}});
    BoxList slabs(ndim);
    for_each_slab(whole.view(), static_cast<Index>(share_bytes / cell_bytes + 1),
                  [&](BoxView slab) { slabs.push_back(slab); });
    parallel_for(slabs.size(), threads, [&](std::size_t task) {
        const BoxView slab = slabs[task];
        std::array<CopyAxis, max_ndim> axes;
        for (std::size_t axis = 0; axis < ndim; ++axis) {
            axes[axis] = {
                slab.count(axis), {from.strides[axis], nullptr}, {to.strides[axis], nullptr}};
        }
        const ExtentsView start(slab.corners(), ndim);
        copy_cells(from.from(start).data, to.from(start).data, {axes.data(), ndim}, cell_bytes);
    });
}

void encode_blocks(std::span<const BlockToEncode> blocks, int threads,
                   const std::function<void(std::size_t, const EncodedBlock&)>& store) {
    std::vector<std::size_t> ends;
    std::size_t size_bytes = 0;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
        size_bytes += bytes_in(blocks[i]);
        if (size_bytes >= (blocks[i].encoder ? coded_task_bytes : task_bytes) ||
            i + 1 == blocks.size()) {
            ends.push_back(i + 1);
            size_bytes = 0;
        }
    }
    struct Slot {
        std::size_t first = 0;
        std::size_t count = 0;
        std::vector<Outcome> outcomes;
    };
    if (threads == 0) threads = default_threads();
    // A thread that is storing must not keep the others from going on.
    std::vector<Slot> slots(std::min<std::size_t>(threads > 1 ? 3 * threads : 1, ends.size()));
    parallel_in_order(
        ends.size(), threads, slots.size(),
        [&](std::size_t task, std::size_t place) {
            Slot& slot = slots[place];
            slot.first = task == 0 ? 0 : ends[task - 1];
            slot.count = ends[task] - slot.first;
            slot.outcomes.resize(slot.count);
            for (std::size_t i = 0; i < slot.count; ++i) {
                slot.outcomes[i].make(blocks[slot.first + i]);
            }
        },
        [&](std::size_t place) {
            const Slot& slot = slots[place];
            for (std::size_t i = 0; i < slot.count; ++i) {
                store(slot.first + i, slot.outcomes[i].block);
            }
        });
}

}  // namespace hyperslab
