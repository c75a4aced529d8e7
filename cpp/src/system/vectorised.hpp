#pragma once

namespace hyperslab {

#if defined(__x86_64__)
template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(const Loop& loop) {
    loop();
}
#endif

/// Runs `loop` compiled for wider vectors if this CPU has them. The results are the same bits.
template <class Loop>
void vectorised(const Loop& loop) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2")) return with_avx2(loop);
#endif
    loop();
}

}  // namespace hyperslab
