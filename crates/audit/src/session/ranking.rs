//! Lists of the ten largest or dearest things.

/// How many items a ranking keeps.
const RANKED: usize = 10;

/// Keeps the items with the greatest keys, the greatest first. Equal ones stay in their order.
pub(crate) fn rank<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    items.sort_by_key(|item| std::cmp::Reverse(key(item)));
    items.truncate(RANKED);
}
