// The boxes of a coverage's gaps and overlaps.
//
// n crossing blocks can leave n² of them, so whoever does not need all says how many are enough.
#pragma once

#include <cstdint>
#include <vector>

#include "geometry/box_merger.hpp"
#include "index/coverage.hpp"

namespace hyperslab {

template <class Items>
struct Listing {
    Items items;
    /// False if the limit was passed, and the search ended there.
    bool whole = true;
};

/// What a report, a picture or a check lists at most.
inline constexpr std::size_t report_limit = std::size_t{1} << 15;

/// The parts of `region` in none of `boxes`, each of which must share a cell with it.
Listing<BoxMerger> find_uncovered(BoxView region, const BoxList& boxes, std::size_t limit);

/// The same coverage, with all blocks that its lists need, for whoever keeps it beyond the file.
Coverage ready_to_list(const Coverage& coverage);

/// As `Coverage::gaps`.
Listing<std::vector<Box>> list_gaps(const Coverage& coverage, std::size_t limit);
/// As `Coverage::overlaps`. Each overlap counts toward the limit once for each of its blocks.
Listing<std::vector<Overlap>> list_overlaps(const Coverage& coverage, std::size_t limit);

}  // namespace hyperslab
