// Random numbers as pure functions of a key, so that no result depends on threads or on history.
// Checkpoints rely on every bit that these functions return: a change needs a new format version.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "hyperslab/box.hpp"

namespace hyperslab::pipeline {

/// The SplitMix64 generator.
class Random {
   public:
    explicit Random(std::uint64_t seed) : state_(seed) {}

    /// An independent generator for each number, which leaves this one as it is.
    [[nodiscard]] Random branch(Index number) const {
        return Random(Random(Random(state_).bits() ^ static_cast<std::uint64_t>(number)).bits());
    }

    std::uint64_t bits() {
        std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
        z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
        z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
        return z ^ (z >> 31);
    }

    /// In [0, 1).
    double fraction() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

    /// In [0, count), without bias. `count` is positive.
    Index below(Index count) {
        const auto limit = static_cast<std::uint64_t>(count);
        const std::uint64_t mask = std::bit_ceil(limit) - 1;
        while (true) {
            const std::uint64_t value = bits() & mask;
            if (value < limit) return static_cast<Index>(value);
        }
    }

    /// Where this generator's permutation of [0, count) takes `index`. It needs no table: a
    /// Feistel network permutes a larger range, and is applied until the result lies below `count`.
    [[nodiscard]] Index permute(Index index, Index count) const {
        constexpr int rounds = 8;
        // Narrower halves would favour some orders of a few samples.
        constexpr int min_half_bits = 3;
        const auto limit = static_cast<std::uint64_t>(count);
        const int half_bits =
            std::max(min_half_bits, static_cast<int>(std::bit_width(limit) + 1) / 2);
        const std::uint64_t mask = (std::uint64_t{1} << half_bits) - 1;
        auto value = static_cast<std::uint64_t>(index);
        do {
            Random keys = *this;
            for (int round = 0; round < rounds; ++round) {
                const std::uint64_t low = value & mask;
                const std::uint64_t noise = Random(keys.bits() ^ low).bits() & mask;
                value = (low << half_bits) | ((value >> half_bits) ^ noise);
            }
        } while (value >= limit);
        return static_cast<Index>(value);
    }

   private:
    std::uint64_t state_;
};

}  // namespace hyperslab::pipeline
