//! Sixteen-lane vectors on each instruction set.
//!
//! Kernels are written once over [`Simd`]. Every set has the same lanes and the same order of sums, so all
//! give the same bits.

use std::arch::x86_64::*;

use half::f16;

use crate::Kernels;

pub const LANES: usize = 16;
pub const CACHE_LINE: usize = 64;

/// Proof that this CPU can run the kernels inside.
#[derive(Clone, Copy, Debug)]
pub struct Isa(Kernels);

impl Isa {
    pub fn new(kernels: Kernels) -> Option<Self> {
        let avx2 = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        let avx512 = avx2 && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw");
        let supported = match kernels {
            Kernels::Portable | Kernels::CudaPlain | Kernels::Cuda => false,
            Kernels::Avx2 => avx2,
            Kernels::Avx512 => avx512,
            Kernels::Avx512Vnni => avx512 && is_x86_feature_detected!("avx512vnni"),
        };
        supported.then_some(Self(kernels))
    }

    pub fn kernels(self) -> Kernels {
        self.0
    }

    /// The stand-in, then those that this CPU has.
    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = Self> {
        Kernels::available().into_iter().map(Self)
    }
}

/// Defines `fn name(isa, arguments)`, whose body is compiled once for each instruction set, with `S` as its
/// [`Simd`]. Inside the body, and what it inlines, that set is known to be available.
macro_rules! for_each_isa {
    ($(#[$doc:meta])* $vis:vis fn $name:ident<$S:ident $(, $T:ident: $Bound:path)?>($($arg:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block) => {
        $(#[$doc])*
        $vis fn $name<$($T: $Bound)?>(isa: $crate::cpu::Isa, $($arg: $type),*) $(-> $result)? {
            use $crate::cpu::simd::{Avx2, Avx512, Simd};

            #[inline(always)]
            #[allow(clippy::extra_unused_type_parameters)]
            fn body<$S: Simd, $($T: $Bound)?>($($arg: $type),*) $(-> $result)? $body
            #[target_feature(enable = "avx2,fma,f16c")]
            fn avx2<$($T: $Bound)?>($($arg: $type),*) $(-> $result)? { body::<Avx2, $($T)?>($($arg),*) }
            #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw")]
            fn avx512<$($T: $Bound)?>($($arg: $type),*) $(-> $result)? { body::<Avx512<false>, $($T)?>($($arg),*) }
            #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512vnni")]
            fn vnni<$($T: $Bound)?>($($arg: $type),*) $(-> $result)? { body::<Avx512<true>, $($T)?>($($arg),*) }

            // SAFETY: an `Isa` exists only once its features have been detected.
            unsafe {
                match isa.kernels() {
                    $crate::Kernels::Avx512Vnni => vnni($($arg),*),
                    $crate::Kernels::Avx512 => avx512($($arg),*),
                    #[cfg(test)]
                    $crate::Kernels::Portable => body::<$crate::cpu::stand_in::StandIn, $($T)?>($($arg),*),
                    _ => avx2($($arg),*),
                }
            }
        }
    };
}
pub(crate) use for_each_isa;

/// Implements unsafe one-line methods, whose safety conditions are those of the trait.
macro_rules! methods {
    ($(fn $name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        unsafe fn $name($($arg: $type),*) $(-> $result)? {
            // SAFETY: the caller vouches for the instruction set and for any pointer.
            unsafe { $body }
        }
    )*};
}
#[cfg(test)]
pub(super) use methods;

/// # Safety
/// Every function needs its instruction set, and a pointer that is valid for the whole vector.
pub trait Simd {
    type Floats: Copy;
    /// Sixteen 32-bit lanes, also read as 32 words or 64 bytes.
    type Ints: Copy;
    /// How many vectors the registers hold.
    const REGISTERS: usize;
    /// Whether [`Self::dot_bytes`] exists.
    const HAS_BYTE_DOT: bool = false;

    unsafe fn splat(value: f32) -> Self::Floats;
    unsafe fn load_halves(from: *const f16) -> Self::Floats;
    unsafe fn load_signed_bytes(from: *const i8) -> Self::Floats;
    unsafe fn to_halves(floats: [f32; LANES]) -> [f16; LANES];
    unsafe fn store(to: *mut f32, floats: Self::Floats);
    unsafe fn mul(a: Self::Floats, b: Self::Floats) -> Self::Floats;
    unsafe fn mul_add(a: Self::Floats, b: Self::Floats, sum: Self::Floats) -> Self::Floats;

    unsafe fn splat_int(value: i32) -> Self::Ints;
    unsafe fn load_ints(from: *const u8) -> Self::Ints;
    unsafe fn to_floats(ints: Self::Ints) -> Self::Floats;
    unsafe fn and(a: Self::Ints, b: Self::Ints) -> Self::Ints;
    unsafe fn or(a: Self::Ints, b: Self::Ints) -> Self::Ints;
    /// Word by word.
    unsafe fn shift_right(words: Self::Ints, count: i32) -> Self::Ints;
    /// Adds to each word the two products of its bytes, whose sum must fit it.
    unsafe fn dot_byte_pairs(sum: Self::Ints, unsigned: Self::Ints, signed: Self::Ints) -> Self::Ints;
    /// Adds to each lane its two signed words.
    unsafe fn add_word_pairs(sum: Self::Ints, words: Self::Ints) -> Self::Ints;
    /// Adds to each lane the four products of its bytes.
    unsafe fn dot_bytes(_sum: Self::Ints, _unsigned: Self::Ints, _signed: Self::Ints) -> Self::Ints {
        unreachable!("guarded by HAS_BYTE_DOT")
    }

    methods! {
        fn bits(words: Self::Ints, shift: i32, mask: i32) -> Self::Ints {
            Self::and(Self::shift_right(words, shift), Self::splat_int(mask))
        }
    }
}

pub struct Avx2;

impl Simd for Avx2 {
    type Floats = [__m256; 2];
    type Ints = [__m256i; 2];
    const REGISTERS: usize = 8;

    methods! {
        fn splat(value: f32) -> Self::Floats { [_mm256_set1_ps(value); 2] }
        fn load_halves(from: *const f16) -> Self::Floats {
            [_mm256_cvtph_ps(_mm_loadu_si128(from.cast())), _mm256_cvtph_ps(_mm_loadu_si128(from.add(8).cast()))]
        }
        fn to_halves(floats: [f32; LANES]) -> [f16; LANES] {
            let [low, high] = std::mem::transmute::<[f32; LANES], Self::Floats>(floats);
            let halves = [_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(low), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(high)];
            std::mem::transmute::<[__m128i; 2], [f16; LANES]>(halves)
        }
        fn store(to: *mut f32, floats: Self::Floats) { to.cast::<Self::Floats>().write_unaligned(floats) }
        fn mul(a: Self::Floats, b: Self::Floats) -> Self::Floats { [_mm256_mul_ps(a[0], b[0]), _mm256_mul_ps(a[1], b[1])] }
        fn mul_add(a: Self::Floats, b: Self::Floats, sum: Self::Floats) -> Self::Floats {
            [_mm256_fmadd_ps(a[0], b[0], sum[0]), _mm256_fmadd_ps(a[1], b[1], sum[1])]
        }
        fn splat_int(value: i32) -> Self::Ints { [_mm256_set1_epi32(value); 2] }
        fn load_ints(from: *const u8) -> Self::Ints {
            [_mm256_loadu_si256(from.cast()), _mm256_loadu_si256(from.add(32).cast())]
        }
        fn to_floats(ints: Self::Ints) -> Self::Floats { [_mm256_cvtepi32_ps(ints[0]), _mm256_cvtepi32_ps(ints[1])] }
        fn load_signed_bytes(from: *const i8) -> Self::Floats {
            let (low, high) = (_mm_loadl_epi64(from.cast()), _mm_loadl_epi64(from.add(8).cast()));
            Self::to_floats([_mm256_cvtepi8_epi32(low), _mm256_cvtepi8_epi32(high)])
        }
        fn and(a: Self::Ints, b: Self::Ints) -> Self::Ints { [_mm256_and_si256(a[0], b[0]), _mm256_and_si256(a[1], b[1])] }
        fn or(a: Self::Ints, b: Self::Ints) -> Self::Ints { [_mm256_or_si256(a[0], b[0]), _mm256_or_si256(a[1], b[1])] }
        fn shift_right(words: Self::Ints, count: i32) -> Self::Ints {
            let count = _mm_cvtsi32_si128(count);
            [_mm256_srl_epi16(words[0], count), _mm256_srl_epi16(words[1], count)]
        }
        fn dot_byte_pairs(sum: Self::Ints, unsigned: Self::Ints, signed: Self::Ints) -> Self::Ints {
            [
                _mm256_add_epi16(sum[0], _mm256_maddubs_epi16(unsigned[0], signed[0])),
                _mm256_add_epi16(sum[1], _mm256_maddubs_epi16(unsigned[1], signed[1])),
            ]
        }
        fn add_word_pairs(sum: Self::Ints, words: Self::Ints) -> Self::Ints {
            let ones = _mm256_set1_epi16(1);
            [_mm256_add_epi32(sum[0], _mm256_madd_epi16(words[0], ones)), _mm256_add_epi32(sum[1], _mm256_madd_epi16(words[1], ones))]
        }
    }
}

pub struct Avx512<const VNNI: bool>;

impl<const VNNI: bool> Simd for Avx512<VNNI> {
    type Floats = __m512;
    type Ints = __m512i;
    const REGISTERS: usize = 32;
    const HAS_BYTE_DOT: bool = VNNI;

    methods! {
        fn splat(value: f32) -> __m512 { _mm512_set1_ps(value) }
        fn load_halves(from: *const f16) -> __m512 { _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())) }
        fn to_halves(floats: [f32; LANES]) -> [f16; LANES] {
            let halves = _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm512_loadu_ps(floats.as_ptr()));
            std::mem::transmute::<__m256i, [f16; LANES]>(halves)
        }
        fn store(to: *mut f32, floats: __m512) { _mm512_storeu_ps(to, floats) }
        fn mul(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
        fn mul_add(a: __m512, b: __m512, sum: __m512) -> __m512 { _mm512_fmadd_ps(a, b, sum) }
        fn splat_int(value: i32) -> __m512i { _mm512_set1_epi32(value) }
        fn load_ints(from: *const u8) -> __m512i { _mm512_loadu_si512(from.cast()) }
        fn to_floats(ints: __m512i) -> __m512 { _mm512_cvtepi32_ps(ints) }
        fn load_signed_bytes(from: *const i8) -> __m512 { _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast()))) }
        fn and(a: __m512i, b: __m512i) -> __m512i { _mm512_and_si512(a, b) }
        fn or(a: __m512i, b: __m512i) -> __m512i { _mm512_or_si512(a, b) }
        fn shift_right(words: __m512i, count: i32) -> __m512i { _mm512_srl_epi16(words, _mm_cvtsi32_si128(count)) }
        fn dot_byte_pairs(sum: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
            _mm512_add_epi16(sum, _mm512_maddubs_epi16(unsigned, signed))
        }
        fn add_word_pairs(sum: __m512i, words: __m512i) -> __m512i {
            _mm512_add_epi32(sum, _mm512_madd_epi16(words, _mm512_set1_epi16(1)))
        }
        fn dot_bytes(sum: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i { _mm512_dpbusd_epi32(sum, unsigned, signed) }
    }
}

/// Asks for a cache line. Any address is allowed.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

/// `0..count`, with the count hidden from the compiler. Unrolled, a tile's loop is reordered row by row, which
/// spills its weights and halves its speed.
#[inline(always)]
pub fn rolled(mut count: usize) -> std::ops::Range<usize> {
    assert!(count > 0);
    // SAFETY: it is no instruction, only a comment, so the count stays what it was.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) count, options(nomem, nostack, preserves_flags));
        std::hint::assert_unchecked(count > 0);
    }
    0..count
}

/// Evaluates `$call` with the constant `$N` equal to `$count`, which must be one of those listed.
macro_rules! with_const {
    ($count:expr, [$($n:literal)*], |$N:ident| $call:expr) => {
        match $count {
            $($n => { const $N: usize = $n; $call })*
            count => unreachable!("no tile of {count}"),
        }
    };
}
pub(crate) use with_const;
