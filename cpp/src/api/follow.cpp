// Waiting for the steps of a file or a series that is being written.
#include <deque>
#include <thread>

#include "api/run.hpp"
#include "api/together.hpp"
#include "comm/messages.hpp"

namespace hyperslab {
namespace {

using Seconds = std::chrono::duration<double>;

/// Collective: the clock of rank 0 decides, and all ranks sleep.
class Patience {
   public:
    Patience(Run& run, std::optional<Seconds> timeout) : run_(run), timeout_(timeout) {}

    void renew() {
        since_ = std::chrono::steady_clock::now();
        pause_ = {};
    }

    /// There is always one try, which comes at once. Throws TimeoutError.
    void wait_and_refresh(std::string cause = "") {
        // Many followers may share a file system, so a long wait asks it less and less often.
        constexpr Seconds first_pause(0.02);
        constexpr Seconds longest_pause(1);
        const Bytes left = from_root(*run_.session().comm, [&](Bytes& message) {
            const Seconds waited = std::chrono::steady_clock::now() - since_;
            put(message, (timeout_ ? *timeout_ - waited : longest_pause).count());
        });
        const Seconds remaining(open_message(left).read<double>());
        if (pause_.count() > 0 && remaining.count() <= 0) {
            if (cause.empty() && run_.writer_active()) {
                cause = "its writer is still running, or was killed";
            }
            throw TimeoutError(concat(run_.name(), " has had no new step for ",
                                      timeout_.value_or(Seconds()).count(), " s",
                                      cause.empty() ? "" : ": ", cause));
        }
        std::this_thread::sleep_for(std::min(pause_, remaining));
        pause_ = std::clamp(1.5 * pause_, first_pause, longest_pause);
        try {
            run_.refresh();
        } catch (const UnfinishedError&) {
            return;  // The next try may find it whole.
        }
    }

   private:
    Run& run_;
    std::optional<Seconds> timeout_;
    std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
    Seconds pause_{};
};

bool has_ended(const Run& run) {
    const StorePtr store = run.only_store();
    if (!store) return false;
    const Status status = store->status();
    if (!status.damage.empty()) throw CorruptFileError(concat(run.name(), ": ", status.damage));
    return !status.writer_active;
}

/// SWMR has no steps: a writer only makes its datasets longer.
void follow_growth(Run& run, Patience& patience, const std::function<void(Node)>& visit) {
    for (Bytes shown;; patience.wait_and_refresh()) {
        const Bytes state = from_root(*run.session().comm, [&](Bytes& message) {
            const FileStamp stamp = run.only_store()->storage()->watched_stamp();
            put(message, stamp.size_bytes);
            put(message, stamp.version);
        });
        if (std::exchange(shown, state) != state) {
            visit(run.root({}, *serial_communicator()));
            patience.renew();
        }
        if (has_ended(run)) return;
    }
}

void follow_steps(Run& run, Patience& patience, std::optional<std::uint64_t> until,
                  const std::function<void(Node)>& visit) {
    // Those that are there already come by number, and later ones as they are written.
    const std::vector<std::uint64_t> present = run.iterations();
    std::deque<std::uint64_t> waiting(present.begin(), present.end());
    for (std::size_t known = run.arrivals(0).size();;) {
        // The writer of a single file without steps may still move anything in it.
        const StorePtr store = run.only_store();
        const bool is_in_flux =
            store && store->status().writer_active && (!store->has_steps() || store->status().live);
        std::string cause;
        for (; !waiting.empty() && !is_in_flux; waiting.pop_front()) {
            if (until && waiting.front() > *until) return;
            std::optional<Node> root;
            try {
                root = run.root(run.step_of(waiting.front()), *run.session().comm);
            } catch (const Error& error) {
                // Not every format marks a file that is being written.
                cause = error.what();
                if (waiting.size() == 1) break;
                run.session().warn_once(
                    {concat("iteration ", waiting.front(), " is skipped: ", cause)});
            }
            if (root) visit(std::move(*root));
            patience.renew();
            if (waiting.front() == until) return;
        }
        if (waiting.empty() && has_ended(run)) return;
        patience.wait_and_refresh(waiting.empty() ? "" : cause);
        for (const std::uint64_t number : run.arrivals(known)) {
            if (std::ranges::count(waiting, number) == 0) waiting.push_back(number);
            ++known;
        }
    }
}

}  // namespace

void File::follow(const std::function<void(const Group&)>& visit,
                  const FollowOptions& options) const {
    if (options.timeout && !(options.timeout->count() >= 0)) {
        throw std::invalid_argument("a timeout must be at least 0 seconds");
    }
    require_same(*run_->session().comm,
                 concat("follow(", options.until ? std::to_string(*options.until) : "", ")"));
    Patience patience(*run_, options.timeout);
    const auto visit_root = [&](Node root) {
        visit(Group(std::make_shared<const Node>(std::move(root))));
    };
    const StorePtr store = run_->only_store();
    if (!run_->is_series() && !store->has_steps() && store->status().live) {
        return follow_growth(*run_, patience, visit_root);
    }
    follow_steps(*run_, patience, options.until, visit_root);
}

}  // namespace hyperslab
