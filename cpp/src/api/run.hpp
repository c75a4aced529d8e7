// The steps of a `File`: those of one store, or the iterations of a series.
#pragma once

#include "api/node.hpp"
#include "io/name_pattern.hpp"

namespace hyperslab {

/// Thread-safe, except that one thread at a time makes the collective calls.
class Run {
   public:
    /// Collective.
    Run(std::shared_ptr<const Session> session, const std::string& name);

    [[nodiscard]] const Session& session() const { return *session_; }
    [[nodiscard]] const std::string& name() const { return storage_->name(); }
    [[nodiscard]] bool is_series() const { return is_series_; }
    /// Null in a series of files.
    [[nodiscard]] StorePtr only_store() const;
    [[nodiscard]] std::vector<std::uint64_t> iterations() const;
    [[nodiscard]] std::size_t step_count() const;
    /// The iterations from the `first` that became known on, in that order.
    [[nodiscard]] std::vector<std::uint64_t> arrivals(std::size_t first) const;
    [[nodiscard]] std::size_t step_of(std::uint64_t iteration) const;
    [[nodiscard]] bool writer_active() const;

    /// Outside a series, no step stands for the union of all. If the step has a file of its own,
    /// that is opened by `comm`, whose ranks all call. Throws std::out_of_range.
    Node root(std::optional<std::size_t> step, const Communicator& comm);
    /// Collective.
    void refresh();

   private:
    void open_file(const std::string& path);
    void take_up_file();
    void take_up_files();
    /// What rank 0 tells the others: whether the last files are unfinished, and the new whole ones.
    Bytes look_for_files();
    void add(std::vector<Place> places);
    [[nodiscard]] StorePtr open_member(const std::string& name, const Communicator& comm) const;

    std::shared_ptr<const Session> session_;
    std::shared_ptr<Storage> storage_;
    /// The working folder at opening.
    std::string folder_;
    bool is_series_;
    Iterations iterations_;
    std::optional<std::string> pattern_;

    mutable std::mutex mutex_;
    /// The only one, or the last that was used.
    StorePtr store_;
    /// By step.
    std::vector<Place> places_;
    std::vector<std::uint64_t> arrivals_;
    /// By iteration, in a series of files.
    std::map<std::uint64_t, std::string> files_;
    bool has_unfinished_files_ = false;
};

}  // namespace hyperslab
