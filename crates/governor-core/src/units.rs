//! Quantities.

use std::fmt;

use std::ops::{Add, AddAssign, Mul, Sub};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The position of an item's fact among its session's facts. It is the same under every policy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ItemNo(pub u64);

impl ItemNo {
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// Milliseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// Whole seconds from `earlier` to this time; zero if the clock went backwards.
    pub fn seconds_since(self, earlier: Self) -> u64 {
        u64::try_from(self.0.saturating_sub(earlier.0) / 1000).unwrap_or(0)
    }
}

/// A number of model tokens. Arithmetic saturates, because the figures come from outside.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    derive_more::Sum,
)]
pub struct Tokens(pub u64);

impl Tokens {
    /// The bytes of text in a usual token. It serves wherever no usage figures tell better.
    pub const USUAL_BYTES: u64 = 4;
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Tokens {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// Rounded for people: `950`, `81k`, `1.2M`.
impl fmt::Display for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded = |unit: u64| self.0.saturating_add(unit / 2) / unit;
        f.pad(&match self.0 {
            0..1_000 => self.0.to_string(),
            1_000..999_500 => format!("{}k", rounded(1_000)),
            _ => format!("{}.{}M", rounded(100_000) / 10, rounded(100_000) % 10),
        })
    }
}

/// A non-negative number with six decimal places: a threshold, a price or an amount of money.
///
/// It is written as a plain JSON number and held as an integer, so no decision rests on floating point.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    derive_more::Display,
)]
#[display("{}", f64::from(*self))]
#[serde(try_from = "f64", into = "f64")]
pub struct Decimal(u64);

impl Decimal {
    const SCALE: u64 = 1_000_000;
    /// Up to here, every value survives a round trip through a JSON number.
    const MAX: u64 = 1_000_000_000;

    /// The number 1.
    pub const ONE: Self = Self(Self::SCALE);

    /// `percent / 100`.
    pub const fn percent(percent: u32) -> Self {
        Self(percent as u64 * (Self::SCALE / 100))
    }

    /// So many millionths.
    pub fn from_millionths(millionths: u64) -> Self {
        Self(millionths.min(Self::MAX * Self::SCALE))
    }

    /// The number of its millionths.
    pub fn millionths(self) -> u64 {
        self.0
    }

    /// This many times `count`, rounded down.
    pub fn times(self, count: u64) -> u64 {
        u64::try_from(u128::from(self.0) * u128::from(count) / u128::from(Self::SCALE)).unwrap_or(u64::MAX)
    }
}

impl Add for Decimal {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).min(Self::MAX * Self::SCALE))
    }
}

/// It never goes below zero.
impl std::ops::Sub for Decimal {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// The cost of some tokens at this price, as a number of plain input tokens.
impl Mul<Tokens> for Decimal {
    type Output = Tokens;

    fn mul(self, Tokens(count): Tokens) -> Tokens {
        Tokens(self.times(count))
    }
}

#[expect(clippy::float_arithmetic, reason = "one correctly rounded operation, at the boundary")]
impl TryFrom<f64> for Decimal {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        if (0.0..=Self::MAX as f64).contains(&number) {
            Ok(Self((number * Self::SCALE as f64).round() as u64))
        } else {
            Err(format!("{number} is not between 0 and {}", Self::MAX))
        }
    }
}

#[expect(clippy::float_arithmetic, reason = "one correctly rounded operation, at the boundary")]
impl From<Decimal> for f64 {
    fn from(number: Decimal) -> Self {
        number.0 as f64 / Decimal::SCALE as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// pi writes such sums. A parser that is one bit off rounds this one up.
    #[test]
    fn a_cost_just_below_half_a_millionth_is_rounded_down() {
        assert_eq!(serde_json::from_str::<Decimal>("0.046038499999999996").unwrap(), Decimal(46_038));
    }
}
