#include "read/read.hpp"

#include <algorithm>
#include <stdexcept>

#include "index/listing.hpp"
#include "index/report.hpp"
#include "read/block_cells.hpp"
#include "read/decode_block.hpp"
#include "read/section_reader.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

/// Whether a claimed size is worth an extra request to check it before memory is set aside.
bool is_bold_claim(std::uint64_t stored_bytes, std::uint64_t decoded_bytes) {
    return stored_bytes > 0 && decoded_bytes >= (1U << 20) && decoded_bytes / 16 > stored_bytes;
}

void require_block(const Plan& plan, std::size_t place) {
    const BlockTable& table = plan.table();
    const std::uint32_t block = plan.state().blocks[place];
    const BlockRecord& record = table.blocks[block];
    const Source& source = *table.sources[record.source];
    if (record.codec == BlockRecord::plain) {
        const BlockCells cells(table, block, plan.selection());
        const BoxView picks = plan.state().boxes[place];
        source.require(record.offset + static_cast<std::uint64_t>(cells.first_byte(picks)),
                       static_cast<std::uint64_t>(cells.span_bytes(picks)));
        return;
    }
    source.require(record.offset, record.stored_bytes);
    if (is_bold_claim(record.stored_bytes, table.decoded_bytes(block))) {
        check_decoded_size(table.codecs[record.codec], read_head(table, block), record.stored_bytes,
                           table.decoded_bytes(block));
    }
}

void require_blocks(const Plan& plan) {
    const BlockTable& table = plan.table();
    const Coverage::State& state = plan.state();
    // Looking into a block takes a request, so a source that waits long gets many at once.
    const int threads = table.codecs.empty() ? 1 : std::max(plan.limits().concurrency, 1);
    const auto require = [&](std::size_t place) {
        const auto overlap = std::ranges::lower_bound(state.overlapping, place);
        const bool overlaps = overlap != state.overlapping.end() && *overlap == place;
        if (overlaps && !plan.uses(overlap - state.overlapping.begin())) return;
        with_context([&] { return table.label(state.blocks[place]); },
                     [&] { require_block(plan, place); });
        if (threads > 1) sections_of(table, state.blocks[place]);
    };
    if (threads > 1) return parallel_for(state.blocks.size(), threads, require);
    for (std::size_t place = 0; place < state.blocks.size(); ++place) require(place);
}

Coverage checked_coverage(TablePtr table, Selection selection, OnGap on_gap) {
    Coverage coverage = find_coverage(std::move(table), std::move(selection));
    coverage.state().table->check_readable();
    if (on_gap == OnGap::raise) static_cast<void>(judge_gaps(coverage, OnGap::raise));
    return coverage;
}

std::string describe(const Plan& plan, const Disagreement& found) {
    const BlockTable& table = plan.table();
    const Box where = plan.selection().unproject(Corners(found.picks).view()).view().box();
    return concat(table.label(), ": overlapping blocks disagree. In ", to_string(where), ", ",
                  describe_block(table, found.loser), " differs from ",
                  describe_block(table, found.winner), ". ", plan.coverage().overlap_cells(),
                  " selected cells were written more than once.");
}

}  // namespace

Bytes fill_cell(const BlockTable& table, const ReadOptions& options) {
    Bytes cell = options.fill_value.empty() ? table.fill_value : options.fill_value;
    if (cell.empty()) cell.resize(table.type.size_bytes);
    if (cell.size() != table.type.size_bytes) {
        throw std::invalid_argument(concat(table.label(), ": the fill value has ", cell.size(),
                                           " bytes, but a cell has ", table.type.size_bytes));
    }
    return cell;
}

const char* gap_advice(OnGap on_gap) {
    if (on_gap == OnGap::raise)
        return "\nTo read it anyway, pass on_gap=\"fill\", \"warn\" or \"mask\".";
    return "\nThe gaps read as the fill value. Pass on_gap=\"fill\" if that is meant, or \"mask\" "
           "or \"raise\".";
}

Warnings judge_gaps(const Coverage& coverage, OnGap on_gap) {
    if (coverage.complete() || on_gap == OnGap::fill) return {};
    const Coverage ready = ready_to_list(coverage);
    const std::string message = ready.report() + gap_advice(on_gap);
    if (on_gap == OnGap::raise) throw CoverageError(message, ready);
    return {message};
}

Warnings judge_overlaps(const Plan& plan, const std::optional<Disagreement>& found,
                        OnOverlap on_overlap) {
    if (!found) return {};
    if (on_overlap == OnOverlap::raise) {
        throw CoverageError(
            describe(plan, *found) +
                "\nTo let the later block win, pass on_overlap=\"last\" or \"warn\".",
            ready_to_list(plan.coverage()));
    }
    return {describe(plan, *found) +
            "\nThe later block wins. Pass on_overlap=\"last\" if that is meant, or \"raise\"."};
}

Read::Read(TablePtr table, Selection selection, ReadOptions options, bool reread)
    : plan_(checked_coverage(std::move(table), std::move(selection), options.on_gap),
            options.on_overlap, reread),
      options_(std::move(options)) {
    require_blocks(plan_);
}

Warnings Read::run(const ArrayView& out, int threads, bool is_alone) const {
    const Coverage& coverage = plan_.coverage();
    const Bytes fill = coverage.complete() ? Bytes() : fill_cell(plan_.table(), options_);
    const std::optional<Disagreement> disagreement = execute(plan_, out, fill, threads, is_alone);
    // Afterwards, so that a change at any time during the read is noticed.
    plan_.table().check_unchanged(plan_.state().blocks);

    Warnings warnings = judge_gaps(coverage, options_.on_gap);
    for (std::string& warning : judge_overlaps(plan_, disagreement, options_.on_overlap)) {
        warnings.push_back(std::move(warning));
    }
    return warnings;
}

Warnings read(TablePtr table, Selection selection, const ArrayView& out,
              const ReadOptions& options) {
    return Read(std::move(table), std::move(selection), options).into(out);
}

Warnings read_all(std::span<const Read> reads, std::span<const ArrayView> outs, int threads) {
    if (reads.size() == 1) return reads[0].into(outs[0]);
    if (threads <= 0) threads = default_threads();
    int concurrency = 0;
    // Large reads take all threads in turn, within their memory bound. Small ones take one each.
    constexpr std::uint64_t large_bytes = std::uint64_t{4} << 20;
    constexpr std::uint64_t batch_bytes = std::uint64_t{256} << 10;
    constexpr std::uint64_t overhead_bytes = 8192;
    std::vector<Warnings> warned(reads.size());
    std::vector<std::vector<std::size_t>> batches;
    std::uint64_t batched = batch_bytes;
    for (std::size_t i = 0; i < reads.size(); ++i) {
        const Plan& plan = reads[i].plan();
        concurrency = std::max(concurrency, plan.limits().concurrency);
        std::uint64_t bytes = std::min(plan.result_bytes(), large_bytes) + overhead_bytes;
        for (const std::uint32_t block : plan.state().blocks) {
            if (plan.table().blocks[block].codec != BlockRecord::plain) {
                bytes += std::min(plan.table().decoded_bytes(block), large_bytes);
            }
        }
        if (bytes >= large_bytes) {
            poll_interrupt();
            warned[i] = reads[i].into(outs[i], threads);
            continue;
        }
        if (batched >= batch_bytes || concurrency > 0) {
            batches.emplace_back();
            batched = 0;
        }
        batches.back().push_back(i);
        batched += bytes;
    }
    parallel_for(batches.size(), std::max(threads, concurrency), [&](std::size_t batch) {
        for (const std::size_t i : batches[batch]) warned[i] = reads[i].into(outs[i], 1);
    });

    Warnings warnings;
    for (Warnings& some : warned) std::ranges::move(some, std::back_inserter(warnings));
    return warnings;
}

}  // namespace hyperslab
