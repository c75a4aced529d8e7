// Which samples a reader delivers, and when. Checkpoints rely on this order never changing.
#pragma once

#include <cstdint>

#include "pipeline/batch.hpp"

namespace hyperslab::pipeline {

/// A place in a reader's endless stream, which consists of passes over one shard each.
struct Position {
    Index pass = 0;
    Index offset = 0;
};

/// The sample that a reader is to read next. It reaches the reader as an input.
struct Draw {
    Index pass;
    Index id;

    static Draw of(const Sample& sample);
};

enum class Shuffle : std::uint8_t {
    none,
    /// The shards are fixed random sets, and every pass reorders its shard.
    within_shards,
    /// Every pass deals the samples to the shards anew.
    across_shards,
};

/// `samples >= shards > shard >= 0`, and `window >= 1`.
struct SampleOrder {
    Index samples = 1;
    Index shards = 1;
    Index shard = 0;
    /// Else each pass moves on to the next shard.
    bool stick_to_shard = false;
    Shuffle shuffle = Shuffle::none;
    /// A shard is reordered in runs of this many samples.
    Index window = max_extent;
    /// Orders the samples within a shard, so shards stay disjoint even if their seeds differ.
    std::uint64_t seed = 0;
    /// Deals the samples to the shards, which must all agree on it.
    std::uint64_t shared_seed = 0;

    [[nodiscard]] Index shard_size(Index pass) const;
    /// Offsets past the end of the shard repeat its last sample.
    [[nodiscard]] Index id_at(Position position) const;
    /// The next `count` draws from `position`, which it advances. A pass has `pass_length` draws,
    /// or as many as its shard if that is 0.
    BatchPtr take(Position& position, std::size_t count, Index pass_length) const;
};

}  // namespace hyperslab::pipeline
