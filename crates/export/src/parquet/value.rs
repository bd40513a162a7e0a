//! The types that a column can have.

use std::borrow::Cow;
use std::fmt::Display;

use governor_core::{Decimal, Timestamp, Tokens};
use xxhash_rust::xxh3::Xxh3Default;

/// One cell. It has its column's type even when it is null.
pub(super) enum Value<'a> {
    Bool(bool),
    Integer(Option<i64>),
    Float(Option<f64>),
    Time(Timestamp),
    Text(Option<Cow<'a, str>>),
}

impl<'a> Value<'a> {
    pub(super) fn name_of(value: Option<impl Display>) -> Self {
        Self::Text(value.map(|value| value.to_string().into()))
    }

    /// The hashes are stored in exported files, so they must not depend on the platform or on Rust's version.
    pub(super) fn hash_into(&self, hasher: &mut Xxh3Default) {
        let number = match self {
            Self::Bool(value) => Some(i64::from(*value)),
            Self::Integer(value) => *value,
            Self::Float(value) => value.map(|value| value.to_bits().cast_signed()),
            Self::Time(at) => Some(at.0),
            Self::Text(text) => text.as_ref().map(|text| text.len() as i64),
        };
        hasher.update(&number.unwrap_or(i64::MIN).to_le_bytes());
        if let Self::Text(Some(text)) = self {
            hasher.update(text.as_bytes());
        }
    }
}

macro_rules! conversions {
    ($($from:ty => |$value:ident| $into:expr;)*) => {$(
        impl<'a> From<$from> for Value<'a> {
            fn from($value: $from) -> Self {
                $into
            }
        }
    )*};
}

conversions! {
    bool => |value| Self::Bool(value);
    // Signed integers are the ones that every warehouse has.
    Option<u64> => |value| Self::Integer(value.map(|value| value.try_into().unwrap_or(i64::MAX)));
    u64 => |value| Some(value).into();
    Option<Tokens> => |tokens| tokens.map(|tokens| tokens.0).into();
    Tokens => |tokens| tokens.0.into();
    Option<Decimal> => |number| Self::Float(number.map(f64::from));
    Timestamp => |at| Self::Time(at);
    Option<&'a str> => |text| Self::Text(text.map(Cow::Borrowed));
    &'a str => |text| Some(text).into();
}
