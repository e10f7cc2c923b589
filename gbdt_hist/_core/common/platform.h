/* What Cython cannot say: attributes, prefetching, atomics, bit casts, permutations and calls to
   the system. It needs gcc or clang, on any system. */
#ifndef GBDT_HIST_PLATFORM_H
#define GBDT_HIST_PLATFORM_H

#include <stdint.h>
#include <string.h>
#if defined(__AVX512F__)
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* The return type of a hot kernel. setup.py compiles each module that has one for every
   instruction set. A kernel stays a function of its own, so that its machine code can be found. */
#define HOT_VOID __attribute__((flatten, noinline)) void

/* A kernel passes constants to an inline function to get a loop for each. clang's flatten reaches
   only the calls that the kernel itself makes. */
#if defined(__clang__)
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline, unused))
#endif

#if defined(_WIN32)
/* windows.h would define hundreds of macros. */
__declspec(dllimport) unsigned long long __stdcall GetTickCount64(void);
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define monotonic_seconds() (1e-3 * GetTickCount64())
#define yield_core() SwitchToThread()
#else
#include <sched.h>
#include <time.h>
static inline double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}
#define yield_core() sched_yield()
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
#elif defined(__aarch64__)
/* Most Arm cores take no time over YIELD, so a spin would be over before another thread acts. */
#define spin_pause() __asm__ volatile("isb")
#else
#define spin_pause() ((void)0)
#endif

#define count_ones(bits) __builtin_popcountll(bits)
#define leading_zeros(bits) __builtin_clzll(bits)
/* The position of the lowest one, or 63. */
#define lowest_one(bits) __builtin_ctzll((bits) | 1ULL << 63)

/* Bit i tells whether byte i of 64 equals the value. */
static inline uint64_t equal_bytes(const uint8_t* bytes, uint8_t value) {
    uint64_t bits = 0;
#if defined(__SSE2__)
    for (int i = 0; i < 64; i += 16) {
        __m128i some = _mm_loadu_si128((const __m128i*)(bytes + i));
        bits |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(some, _mm_set1_epi8((char)value))) << i;
    }
#elif defined(__aarch64__)
    /* NEON has no mask instruction. Each match keeps its own bit, and pairwise sums join them. */
    const uint8x16_t places = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201ULL));
    uint8x16_t some[4];
    for (int i = 0; i < 4; i++)
        some[i] = vandq_u8(vceqq_u8(vld1q_u8(bytes + 16 * i), vdupq_n_u8(value)), places);
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(some[0], some[1]), vpaddq_u8(some[2], some[3]));
    bits = vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
#else
    for (int i = 0; i < 64; i++) bits |= (uint64_t)(bytes[i] == value) << i;
#endif
    return bits;
}

/* Eight numbers side by side. AVX-512 holds them in a register and looks them up in a small table
   by permuting registers, which beats eight loads. Elsewhere these names stand for one lane, and
   kernels take their plain loops. */
#if defined(__AVX512F__)
#define HAS_PERMUTES 1
typedef __m512d doubles8;
typedef __m512i indices8;
#define load_doubles(values) _mm512_loadu_pd(values)
#define load_floats(values) _mm512_cvtps_pd(_mm256_loadu_ps(values))
#define store_doubles(out, values) _mm512_storeu_pd(out, values)
#define add_doubles(a, b) _mm512_add_pd(a, b)
#define same_indices(index) _mm512_set1_epi64(index)
#define load_indices(bytes) _mm512_cvtepu8_epi64(_mm_loadl_epi64((const __m128i*)(bytes)))
#define store_indices(out, indices) _mm_storel_epi64((__m128i*)(out), _mm512_cvtepi64_epi8(indices))
#define add_indices(a, b) _mm512_add_epi64(a, b)
#define lanes_below(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ)
#define lanes_of_numbers(values) _mm512_cmp_pd_mask(values, values, _CMP_ORD_Q)
#define same_doubles(value) _mm512_set1_pd(value)
static inline indices8 plus_one(indices8 indices, uint8_t lanes) {
    return _mm512_mask_add_epi64(indices, lanes, indices, same_indices(1));
}
/* From 16 entries, by the indices' low bits. */
#define permute(table, indices) \
    _mm512_permutex2var_pd(load_doubles(table), indices, load_doubles((table) + 8))
/* `high` where the index has the bit, and else `low`. */
#define by_bit(indices, bit, low, high) \
    _mm512_mask_blend_pd(_mm512_test_epi64_mask(indices, same_indices(bit)), low, high)
/* The even lanes of `a` and then those of `b`; or the odd ones. */
#define every_other(a, b, odd) _mm512_permutex2var_pd( \
    a, add_indices(_mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), same_indices(odd)), b)
#else
#define HAS_PERMUTES 0
typedef double doubles8;
typedef int64_t indices8;
#define load_doubles(values) (*(values))
#define load_floats(values) (*(values))
#define store_doubles(out, values) (*(out) = (values))
#define add_doubles(a, b) ((a) + (b))
#define same_indices(index) (index)
#define load_indices(bytes) (*(bytes))
#define store_indices(out, indices) (*(out) = (indices))
#define add_indices(a, b) ((a) + (b))
#define lanes_below(a, b) ((a) < (b))
#define lanes_of_numbers(values) ((values) == (values))
#define same_doubles(value) (value)
#define plus_one(indices, lanes) ((indices) + (lanes))
#define permute(table, indices) ((table)[(indices) & 15])
#define by_bit(indices, bit, low, high) ((indices) & (bit) ? (high) : (low))
#define every_other(a, b, odd) ((odd) ? (b) : (a))
#endif

/* 4 if the processor and the system run x86-64-v4 (AVX-512), 3 for x86-64-v3 (AVX2), else 1. */
#if defined(__x86_64__)
#include <cpuid.h>
static inline int x86_level(void) {
    const uint32_t basic_v3 = bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_MOVBE
        | bit_CMPXCHG16B | bit_FMA | bit_F16C | bit_AVX | bit_OSXSAVE;
    const uint32_t extended_v3 = bit_AVX2 | bit_BMI | bit_BMI2;
    const uint32_t extended_v4 = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ
        | bit_AVX512VL;
    uint32_t a, b, c, d, saved_registers;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic_v3) != basic_v3) return 1;
    if (!__get_cpuid(0x80000001, &a, &b, &c, &d) || !(c & bit_LZCNT)) return 1;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || (b & extended_v3) != extended_v3) return 1;
    /* The system must also save the wide registers when it switches threads. */
    __asm__("xgetbv" : "=a"(saved_registers), "=d"(d) : "c"(0));
    if ((saved_registers & 0x06) != 0x06) return 1;
    return (b & extended_v4) == extended_v4 && (saved_registers & 0xE0) == 0xE0 ? 4 : 3;
}

/* The size of a core's first-level data cache. Intel answers the first question, AMD the second. */
static inline int l1_data_bytes(void) {
    uint32_t a, b, c, d;
    if (__get_cpuid_count(4, 0, &a, &b, &c, &d) && (a & 31) == 1)
        return ((b >> 22) + 1) * ((b >> 12 & 1023) + 1) * ((b & 4095) + 1) * (c + 1);
    return __get_cpuid(0x80000005, &a, &b, &c, &d) && c >> 24 ? (c >> 24) * 1024 : 32768;
}
#else
#define x86_level() 1
/* Arm's server cores have this much, and Apple's have at least as much. */
#define l1_data_bytes() 65536
#endif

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
