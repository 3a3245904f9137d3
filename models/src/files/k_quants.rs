//! The fields of a Q4_K or Q6_K block of 256 weights, as a file holds them.

/// The scale of 32 weights, or their negated min. The first four are packed whole, and the others over the bits left.
pub fn q4_factor(block: &[u8], index: usize, is_min: bool) -> i8 {
    let whole = block[4 + index % 4 + 4 * usize::from(is_min)];
    let factor = if index < 4 {
        whole & 63
    } else {
        block[8 + index] >> (4 * u8::from(is_min)) & 15 | whole >> 6 << 4
    };
    if is_min { -(factor as i8) } else { factor as i8 }
}

/// Each 64 weights are the low nibbles of 32 bytes, and then their high ones.
pub fn q4_quant(block: &[u8], input: usize) -> u8 {
    block[16 + input / 64 * 32 + input % 32] >> (input / 32 % 2 * 4) & 15
}

/// Each 128 weights are 64 bytes of low nibbles and 32 bytes of top bits.
pub fn q6_quant(block: &[u8], input: usize) -> u8 {
    let (half, quarter, index) = (input / 128, input % 128 / 32, input % 32);
    let low = block[64 * half + 32 * (quarter % 2) + index] >> (quarter / 2 * 4) & 15;
    low | (block[128 + 32 * half + index] >> (2 * quarter) & 3) << 4
}
