#include "collective/collective.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "collective/assembly.hpp"
#include "comm/agreement.hpp"

namespace hyperslab {

CollectiveRead::CollectiveRead(const TablePtr& table, const Selection& selection,
                               ReadOptions options)
    : table_(table), options_(std::move(options)), shape_(selection.counts()) {
    plan({{selection, Extents(selection.ndim())}}, selection);
}

CollectiveRead::CollectiveRead(const TablePtr& table, const Decomposition& decomposition,
                               const Box& picks, ReadOptions options)
    : table_(table), options_(std::move(options)), shape_(decomposition.placement(picks).shape) {
    plan(decomposition.segments(picks), decomposition.region());
}

void CollectiveRead::plan(std::vector<Segment> segments, const Selection& whole) {
    ReadOptions lenient = options_;
    lenient.on_gap = OnGap::fill;
    bool complete = true;
    for (Segment& segment : segments) {
        const Read& read = reads_.emplace_back(table_, std::move(segment.selection), lenient);
        offsets_.push_back(std::move(segment.offset));
        complete = complete && read.plan().coverage().complete();
    }
    if (!complete && options_.on_gap != OnGap::fill) {
        gap_warnings_ = judge_gaps(find_coverage(table_, whole), options_.on_gap);
    }
}

std::vector<Need> CollectiveRead::needs() const {
    std::map<std::uint32_t, Need> by_block;
    for (const Read& read : reads_) {
        if (!takes_exchanged_blocks(read.plan())) continue;
        const Coverage::State& state = read.plan().state();
        for (std::size_t place = 0; place < state.blocks.size(); ++place) {
            const std::uint32_t block = state.blocks[place];
            if (table_->blocks[block].codec == BlockRecord::plain) continue;
            if (!uses_block(read.plan(), place)) continue;
            const Corners box = state.selection.unproject(state.boxes[place]);
            const auto [entry, added] =
                by_block.emplace(block, Need{block, false, box.view().box()});
            if (added) continue;
            Corners both(entry->second.box);
            both.include(box.view());
            entry->second = {block, true, both.view().box()};
        }
    }
    std::vector<Need> needs;
    needs.reserve(by_block.size());
    for (auto& entry : by_block) needs.push_back(std::move(entry.second));
    return needs;
}

std::vector<ArrayView> CollectiveRead::segments_of(const ArrayView& out) const {
    std::vector<ArrayView> views;
    views.reserve(offsets_.size());
    for (const Extents& offset : offsets_) views.push_back(out.from(offset));
    return views;
}

Warnings CollectiveRead::into(const Communicator& comm, const ArrayView& out) const {
    // The same on every rank.
    const bool may_exchange = !table_->codecs.empty() && (comm.size() > 1 || reads_.size() > 1);
    std::vector<Transfer> transfers;
    if (may_exchange) transfers = plan_exchange(comm, needs(), table_->ndim());
    std::vector<std::uint32_t> exchanged;
    for (const Transfer& transfer : transfers) {
        if (transfer.receiver == comm.rank()) exchanged.push_back(transfer.block);
    }

    const std::vector<ArrayView> outs = segments_of(out);
    std::deque<Assembly> assemblies;
    const bool nothing_to_exchange = true_everywhere(comm, [&] {
        for (std::size_t i = 0; i < reads_.size(); ++i) {
            assemblies.emplace_back(reads_[i].plan(), outs[i], options_, exchanged)
                .read_own_blocks();
        }
        return transfers.empty();
    });
    if (!nothing_to_exchange) {
        exchange_blocks(comm, *table_, transfers, options_.threads,
                        [&](const DecodedView& decoded) {
                            for (Assembly& assembly : assemblies) assembly.deliver(decoded);
                        });
    }

    Findings findings{gap_warnings_, {}};
    const bool nothing_to_tell = true_everywhere(comm, [&] {
        for (const Read& read : reads_) table_->check_unchanged(read.plan().state().blocks);
        for (const Assembly& assembly : assemblies) {
            if (findings.overlaps.empty()) findings.overlaps = assembly.finish();
        }
        return findings.gaps.empty() && findings.overlaps.empty();
    });
    return nothing_to_tell ? Warnings() : first_warnings(comm, findings);
}

void CollectiveRead::write_mask(const ArrayView& out) const {
    const std::vector<ArrayView> outs = segments_of(out);
    for (std::size_t i = 0; i < reads_.size(); ++i) {
        hyperslab::write_mask(reads_[i].plan().state(), outs[i]);
    }
}

}  // namespace hyperslab
