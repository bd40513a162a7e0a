//! Bloom filters over the contents of many rows. They can say that a range of rows certainly lacks something.

use memchr::memmem;

/// A text is indexed by its runs of this many bytes.
const GRAM: usize = 4;
/// The Kelvin sign and the long s, which are the only letters beyond ASCII that match one within it in another case.
const FOLD_TO_ASCII: [&str; 2] = ["\u{212a}", "\u{17f}"];

/// What to look for in the index. A range may hold it if its filter has all keys of any one alternative.
#[derive(Debug, Clone)]
pub struct Probe(Vec<Vec<u32>>);

impl Probe {
    /// For the texts that hold one of these literal texts.
    pub fn for_texts(literals: &[&str], ignore_case: bool) -> Self {
        // Only ASCII letters are indexed without their case.
        let keys = |literal: &&str| {
            grams(literal.as_bytes()).filter(|gram| !ignore_case || gram & 0x8080_8080 == 0).collect()
        };
        Self(literals.iter().map(keys).collect())
    }

    pub(crate) fn may_be_in(&self, filter: &[u8]) -> bool {
        let has = |key: &u32| {
            let (byte, bit) = place(*key, filter.len());
            filter.get(byte).is_none_or(|byte| byte & bit != 0)
        };
        self.0.iter().any(|keys| keys.iter().all(has))
    }
}

pub(crate) fn add_text(filter: &mut [u8], text: &[u8]) {
    for key in grams(text) {
        add(filter, key);
    }
    if !text.is_ascii() && FOLD_TO_ASCII.iter().any(|letter| memmem::find(text, letter.as_bytes()).is_some())
    {
        filter.fill(u8::MAX);
    }
}

fn add(filter: &mut [u8], key: u32) {
    let (byte, bit) = place(key, filter.len());
    filter[byte] |= bit;
}

fn grams(text: &[u8]) -> impl Iterator<Item = u32> {
    let roll = |gram: &mut u32, byte: &u8| {
        *gram = *gram << 8 | u32::from(byte.to_ascii_lowercase());
        Some(*gram)
    };
    text.iter().scan(0, roll).skip(GRAM - 1)
}

/// The filters are stored, so this must never change.
fn place(key: u32, bytes: usize) -> (usize, u8) {
    let spread = u64::from(key).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    let bit = (spread * (bytes as u64 * 8)) >> 32;
    ((bit / 8) as usize, 1 << (bit % 8))
}
