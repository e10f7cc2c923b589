/* What Cython cannot say: function attributes, restrict, prefetch, atomics and bit casts. */
#ifndef GBDT_HIST_PLATFORM_H
#define GBDT_HIST_PLATFORM_H

#include <stdint.h>
#include <string.h>
#if defined(__SSE2__)
#include <emmintrin.h>
#endif

/* A hot kernel is compiled once per instruction set, with all that it calls inlined, and the loader
   picks one. GBDT_HIST_SIMD caps the choice: 0 for none, 1 for AVX2, 2 for AVX-512. */
#ifndef GBDT_HIST_SIMD
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define GBDT_HIST_SIMD (__GNUC__ >= 12 ? 2 : 1)
#else
#define GBDT_HIST_SIMD 0
#endif
#endif

#if GBDT_HIST_SIMD == 2
#define HOT_VOID __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"))) void
#elif GBDT_HIST_SIMD == 1
#define HOT_VOID __attribute__((flatten, target_clones("avx2", "default"))) void
#else
#define HOT_VOID __attribute__((flatten)) void
#endif

#define prefetch(address) __builtin_prefetch(address)
/* Only as far as the second-level cache. */
#define prefetch_early(address) __builtin_prefetch(address, 0, 2)

#define shared_load(address) __atomic_load_n(address, __ATOMIC_SEQ_CST)
#define shared_store(address, value) __atomic_store_n(address, value, __ATOMIC_RELEASE)
#define shared_fence() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define shared_swap(address, value) __atomic_exchange_n(address, value, __ATOMIC_SEQ_CST)
#define shared_add(address, value) __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST)

#if defined(__x86_64__)
#define spin_pause() __builtin_ia32_pause()
#else
#define spin_pause() ((void)0)
#endif

#define count_ones(bits) __builtin_popcountll(bits)
/* The position of the lowest one, or 63. */
#define lowest_one(bits) __builtin_ctzll((bits) | 1ULL << 63)

/* Bit i tells whether byte i of 64 equals the value. */
static inline uint64_t equal_bytes(const uint8_t* bytes, uint8_t value) {
    uint64_t bits = 0;
#if defined(__SSE2__) && GBDT_HIST_SIMD
    for (int i = 0; i < 64; i += 16) {
        __m128i some = _mm_loadu_si128((const __m128i*)(bytes + i));
        bits |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(some, _mm_set1_epi8((char)value))) << i;
    }
#else
    uint8_t flags[64];
    for (int i = 0; i < 64; i++) flags[i] = bytes[i] == value;
    for (int i = 0; i < 64; i += 8) {
        uint64_t eight = 0;
        for (int j = 0; j < 8; j++) eight |= (uint64_t)flags[i + j] << 8 * j;
        bits |= (eight * 0x0102040810204080ULL >> 56) << i; /* gathers each byte's lowest bit */
    }
#endif
    return bits;
}

static inline uint64_t as_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double as_double(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
