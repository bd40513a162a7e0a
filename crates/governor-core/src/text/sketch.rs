//! The hashes of a text's lines or names: enough to tell what texts share without loading them.

use std::sync::Arc;

use serde_json::Value;

use super::lines::Indexed;

/// Distinct hashes, in order.
#[derive(Debug, Clone)]
pub(crate) struct Sketch(Arc<[u32]>);

impl Sketch {
    pub(crate) fn of(text: &Indexed) -> Self {
        text.fingerprints().map(|(_, hash)| hash).collect()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|hash| hash.to_le_bytes()).collect()
    }
}

impl FromIterator<u32> for Sketch {
    fn from_iter<I: IntoIterator<Item = u32>>(hashes: I) -> Self {
        let mut hashes = Vec::from_iter(hashes);
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes.into())
    }
}

/// A set of hashes, built to be asked often and to answer "no" quickly.
pub(crate) struct SketchIndex {
    filter: Box<[u64; 1024]>,
    sketch: Sketch,
}

impl SketchIndex {
    pub(crate) fn new(sketch: Sketch) -> Self {
        let mut filter = Box::new([0; 1024]);
        for &hash in sketch.0.iter() {
            filter[(hash >> 22) as usize] |= 1 << (hash % 64);
        }
        Self { filter, sketch }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sketch.0.is_empty()
    }

    pub(crate) fn contains(&self, hash: u32) -> bool {
        self.rank(hash).is_some()
    }

    /// The position of `hash` among the set's hashes.
    pub(crate) fn rank(&self, hash: u32) -> Option<usize> {
        let may_contain = self.filter[(hash >> 22) as usize] & (1 << (hash % 64)) != 0;
        may_contain.then(|| self.sketch.0.binary_search(&hash).ok())?
    }

    /// The ranks of the hashes that are in `other` too.
    pub(crate) fn shared_with(&self, other: &Sketch) -> impl Iterator<Item = usize> {
        other.0.iter().filter_map(|&hash| self.rank(hash))
    }
}

/// Whether `text` looks like a call's stored arguments: a JSON object on one line.
pub(crate) fn is_arguments(text: &str) -> bool {
    text.starts_with("{\"") && text.ends_with('}') && !text.contains('\n')
}

/// The strings in a call's arguments, each on lines of its own; `None` if `text` is no JSON object.
pub(crate) fn strings_of(text: &str) -> Option<String> {
    let mut value: Value = serde_json::from_str(Some(text).filter(|text| is_arguments(text))?).ok()?;
    value.sort_all_objects();
    let mut out = String::with_capacity(text.len());
    visit_strings("", &value, &mut |_, string| out.extend([string, "\n"]));
    Some(out)
}

/// Visits every string in a call's arguments, with the name of the argument that holds it.
pub fn visit_strings(name: &str, value: &Value, visit: &mut impl FnMut(&str, &str)) {
    match value {
        Value::String(text) => visit(name, text),
        Value::Array(values) => values.iter().for_each(|value| visit_strings(name, value, visit)),
        Value::Object(fields) => fields.iter().for_each(|(name, value)| visit_strings(name, value, visit)),
        _ => {}
    }
}
