//! AVX-512 with VNNI in plain Rust, so that every machine tests the tiles and the sums that only such CPUs use.

use std::array::from_fn;
use std::mem::transmute;

use half::f16;

use super::simd::{LANES, Simd};

type Ints = [i32; LANES];

fn words(ints: Ints) -> [i16; 2 * LANES] {
    from_fn(|word| (ints[word / 2] >> (word % 2 * 16)) as i16)
}

fn ints(words: [i16; 2 * LANES]) -> Ints {
    // SAFETY: both are 64 bytes of plain integers.
    unsafe { transmute(words) }
}

fn byte_product(unsigned: Ints, signed: Ints, byte: usize) -> i32 {
    let byte_of = |ints: Ints| ints[byte / 4].to_le_bytes()[byte % 4];
    i32::from(byte_of(unsigned)) * i32::from(byte_of(signed) as i8)
}

pub struct StandIn;

impl Simd for StandIn {
    type Floats = [f32; LANES];
    type Ints = Ints;
    const REGISTERS: usize = 32;
    const HAS_BYTE_DOT: bool = true;

    super::simd::methods! {
        fn splat(value: f32) -> Self::Floats { [value; LANES] }
        fn load_halves(from: *const f16) -> Self::Floats { from_fn(|lane| from.add(lane).read().to_f32()) }
        fn load_signed_bytes(from: *const i8) -> Self::Floats { from_fn(|lane| from.add(lane).read().into()) }
        fn to_halves(floats: [f32; LANES]) -> [f16; LANES] { floats.map(f16::from_f32) }
        fn store(to: *mut f32, floats: Self::Floats) { to.cast::<Self::Floats>().write(floats) }
        fn mul(a: Self::Floats, b: Self::Floats) -> Self::Floats { from_fn(|lane| a[lane] * b[lane]) }
        fn mul_add(a: Self::Floats, b: Self::Floats, sum: Self::Floats) -> Self::Floats {
            from_fn(|lane| a[lane].mul_add(b[lane], sum[lane]))
        }
        fn splat_int(value: i32) -> Ints { [value; LANES] }
        fn load_ints(from: *const u8) -> Ints { from.cast::<Ints>().read_unaligned() }
        fn to_floats(ints: Ints) -> Self::Floats { ints.map(|int| int as f32) }
        fn and(a: Ints, b: Ints) -> Ints { from_fn(|lane| a[lane] & b[lane]) }
        fn or(a: Ints, b: Ints) -> Ints { from_fn(|lane| a[lane] | b[lane]) }
        fn shift_right(all: Ints, count: i32) -> Ints { ints(words(all).map(|word| (word as u16 >> count) as i16)) }
        fn dot_byte_pairs(_sum: Ints, _unsigned: Ints, _signed: Ints) -> Ints { unreachable!("VNNI needs no words") }
        fn add_word_pairs(_sum: Ints, _words: Ints) -> Ints { unreachable!("VNNI needs no words") }
        fn dot_bytes(sum: Ints, unsigned: Ints, signed: Ints) -> Ints {
            from_fn(|lane| sum[lane] + (4 * lane..4 * lane + 4).map(|byte| byte_product(unsigned, signed, byte)).sum::<i32>())
        }
    }
}
