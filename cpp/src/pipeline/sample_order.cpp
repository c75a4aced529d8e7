#include "pipeline/sample_order.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "pipeline/numbers.hpp"
#include "pipeline/random.hpp"

namespace hyperslab::pipeline {
namespace {

Index shard_in_pass(const SampleOrder& order, Index pass) {
    const bool stays = order.stick_to_shard || order.shuffle == Shuffle::across_shards;
    return stays ? order.shard : (order.shard + pass % order.shards) % order.shards;
}

/// floor(shard * samples / shards), without the overflow of that product.
Index shard_start(const SampleOrder& order, Index shard) {
    return shard * (order.samples / order.shards) +
           shard * (order.samples % order.shards) / order.shards;
}

}  // namespace

Draw Draw::of(const Sample& sample) {
    Draw draw{};
    std::memcpy(&draw, sample.data, sizeof draw);
    return draw;
}

Index SampleOrder::shard_size(Index pass) const {
    const Index current = shard_in_pass(*this, pass);
    return shard_start(*this, current + 1) - shard_start(*this, current);
}

Index SampleOrder::id_at(Position position) const {
    const Index start = shard_start(*this, shard_in_pass(*this, position.pass));
    const Index size = shard_size(position.pass);
    const Index offset = std::min(position.offset, size - 1);
    if (shuffle == Shuffle::none) return start + offset;

    const Index run = offset - offset % window;
    const Random within = Random(seed).branch(position.pass).branch(start + run);
    const Index slot = start + run + within.permute(offset - run, std::min(window, size - run));
    const Index deal = shuffle == Shuffle::across_shards ? position.pass : 0;
    return Random(shared_seed).branch(deal).permute(slot, samples);
}

BatchPtr SampleOrder::take(Position& position, std::size_t count, Index pass_length) const {
    auto draws = std::make_shared<Batch>(count, std::make_shared<MemoryPool>());
    const CellType type = cell_type(Number::int64);
    constexpr std::array<Index, 1> shape{sizeof(Draw) / sizeof(Index)};
    for (std::size_t place = 0; place < count; ++place) {
        const Draw draw{position.pass, id_at(position)};
        std::memcpy(draws->allocate(place, type, shape).data, &draw, sizeof draw);
        if (++position.offset >= (pass_length > 0 ? pass_length : shard_size(position.pass))) {
            position = {position.pass + 1, 0};
        }
    }
    return draws;
}

}  // namespace hyperslab::pipeline
