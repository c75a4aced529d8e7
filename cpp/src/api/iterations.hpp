// Where in one file openPMD's iterations are: in groups of their own, or in steps.
#pragma once

#include <map>

#include "api/store.hpp"

namespace hyperslab {

/// Where one step of a `File` is within its store.
struct Place {
    std::uint64_t number = 0;
    /// The steps of the store to look in, the latest first.
    std::vector<StepView> views{StepView()};
    /// The group that a series shows in place of the iteration's own. Empty unless it is openPMD.
    std::string base{};
    std::string group{};

    [[nodiscard]] std::string stored_path(const std::string& shown) const;
};

/// Those of a single file. If it is not openPMD, each step is one.
class Iterations {
   public:
    /// Those that no earlier call gave, in the order of writing, in which a number may come again.
    std::vector<Place> find_new(const Store& store);

   private:
    void add_groups(const Store& store, const std::string& base, Step step_count,
                    std::vector<Place>& places);

    Step steps_seen_ = 0;
    std::map<std::uint64_t, Place> groups_;
};

/// In the file that is named after an iteration.
Place place_in_own_file(const Store& store, std::uint64_t number);

}  // namespace hyperslab
