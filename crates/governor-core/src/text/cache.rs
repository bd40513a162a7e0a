//! The rules' access to text.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::lines::Indexed;
use super::sketch::{Sketch, is_arguments, strings_of};
use super::{Digest, TextRef};
use crate::calls::Reading;
use crate::lookup::Lookup;
use crate::rules::Protection;

/// Where texts that are not in memory come from.
pub trait Archive {
    /// The text with this hash.
    fn text(&self, hash: &Digest) -> Option<Arc<str>>;

    /// Whether it has the text with this hash.
    fn has(&self, hash: &Digest) -> bool {
        self.text(hash).is_some()
    }

    /// A sketch that [`TextCache::take_unsaved`] once handed over. It only saves work: without it, the text
    /// is fetched and the same decision follows.
    fn sketch(&self, _hash: &Digest) -> Option<Vec<u8>> {
        None
    }

    /// Whether this text must not be kept. The rules then find it missing.
    fn blocks(&self, _text: &str) -> bool {
        false
    }
}

impl<F: Fn(&Digest) -> Option<Arc<str>>> Archive for F {
    fn text(&self, hash: &Digest) -> Option<Arc<str>> {
        self(hash)
    }
}

/// The archive of a governor that keeps everything in memory.
#[derive(Debug, Clone, Copy)]
pub struct NoArchive;

impl Archive for NoArchive {
    fn text(&self, _hash: &Digest) -> Option<Arc<str>> {
        None
    }
}

/// A text was erased or cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("text {} is not available", .0.short())]
pub struct MissingText(pub Digest);

/// What has been made since the cache was last saved.
#[derive(Debug, Default)]
pub struct Unsaved {
    /// New texts.
    pub texts: Vec<(Digest, Arc<str>)>,
    /// Sketches of texts' lines. They are derived from source text, and must be erased with it.
    pub sketches: Vec<(Digest, Vec<u8>)>,
}

/// How a stored text is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    AsItIs,
    /// It holds a call's arguments, and only their strings count.
    Arguments,
}

/// Texts in memory, with what was derived from them. Its contents never change a decision.
#[derive(Debug, Default)]
pub struct TextCache {
    unsaved: BTreeMap<Digest, Arc<str>>,
    /// The texts that the archive has blocked.
    blocked: Vec<Digest>,
    saved: Lookup<Digest, Arc<str>>,
    indexed: Lookup<(Digest, Form), Arc<Indexed>>,
    arguments: Lookup<Digest, Arc<Value>>,
    /// The size of `saved`, `indexed` and `arguments`.
    text_bytes: usize,
    reading_bytes: usize,
    sketches: Lookup<Digest, Sketch>,
    unsaved_sketches: Vec<Digest>,
    readings: Lookup<u128, Arc<Reading>>,
    /// These two are small, and have the keys that a `CallReader` gives.
    labels: Lookup<u128, Arc<str>>,
    protections: Lookup<u128, Protection>,
}

impl TextCache {
    /// Several times the largest context, so that a session rarely fetches a text twice.
    const CAPACITY: usize = 32 << 20;

    /// This cache, falling back on `archive`.
    pub fn over<'a>(&'a mut self, archive: &'a dyn Archive) -> Texts<'a> {
        Texts { cache: self, archive }
    }

    /// Hands over what the archive must hold from now on.
    pub fn take_unsaved(&mut self) -> Unsaved {
        let sketch = |hash| Some((hash, self.sketches.get(&hash)?.to_bytes()));
        let sketches = self.unsaved_sketches.drain(..).filter_map(sketch).collect();
        let texts: Vec<_> = std::mem::take(&mut self.unsaved).into_iter().collect();
        for (hash, text) in &texts {
            self.remember(*hash, text);
        }
        Unsaved { texts, sketches }
    }

    /// Lets go of the texts if they take more than `bytes`. What was derived from them is small, and stays.
    pub fn shrink_to(&mut self, bytes: usize) {
        if self.text_bytes > bytes {
            self.saved = Lookup::default();
            self.indexed = Lookup::default();
            self.arguments = Lookup::default();
            self.text_bytes = 0;
        }
    }

    pub(crate) fn find_unsaved(&self, short: &str) -> Option<&str> {
        let mut lowest = Digest([0; 32]);
        hex::decode_to_slice(short, &mut lowest.0[..6]).ok()?;
        let (hash, text) = self.unsaved.range(lowest..).next()?;
        (hash.0[..6] == lowest.0[..6]).then_some(text)
    }

    fn remember(&mut self, hash: Digest, text: &Arc<str>) {
        if !self.saved.contains_key(&hash) {
            self.make_room(text.len());
            self.saved.insert(hash, text.clone());
        }
    }

    fn make_room(&mut self, bytes: usize) {
        if self.text_bytes + self.reading_bytes > Self::CAPACITY {
            let unsaved = std::mem::take(&mut self.unsaved);
            *self = Self { unsaved, blocked: std::mem::take(&mut self.blocked), ..Self::default() };
        }
        self.text_bytes += bytes;
    }
}

/// A [`TextCache`] in front of an [`Archive`].
pub struct Texts<'a> {
    cache: &'a mut TextCache,
    archive: &'a dyn Archive,
}

impl Texts<'_> {
    /// Keeps `text` and returns its reference.
    pub fn put(&mut self, text: &str) -> TextRef {
        let reference = TextRef::of(text);
        if self.archive.blocks(text) {
            self.cache.blocked.push(reference.sha256);
            return reference;
        }
        // Even a text that was saved before is handed over again: it may have been erased since.
        self.cache.unsaved.entry(reference.sha256).or_insert_with(|| text.into());
        reference
    }

    /// The texts that were put since the last call, and that the archive has blocked.
    pub fn take_blocked(&mut self) -> Vec<Digest> {
        std::mem::take(&mut self.cache.blocked)
    }

    /// Gives up the texts that have been put, and not handed over to the archive yet.
    pub fn discard_unsaved(&mut self) {
        *self.cache = TextCache::default();
    }

    /// The text behind a reference.
    pub fn get(&mut self, reference: &TextRef) -> Result<Arc<str>, MissingText> {
        let hash = reference.sha256;
        if let Some(text) = self.cache.saved.get(&hash).or_else(|| self.cache.unsaved.get(&hash)) {
            return Ok(text.clone());
        }
        let text = self.archive.text(&hash).ok_or(MissingText(hash))?;
        self.cache.remember(hash, &text);
        Ok(text)
    }

    /// Whether [`Self::get`] would find this text.
    pub fn exists(&self, reference: &TextRef) -> bool {
        let hash = &reference.sha256;
        self.cache.saved.contains_key(hash) || self.cache.unsaved.contains_key(hash) || self.archive.has(hash)
    }

    /// Keeps a call's arguments.
    pub(crate) fn put_json(&mut self, value: Value) -> TextRef {
        self.put(&crate::canonical_json(value))
    }

    /// A call's arguments.
    pub fn get_json(&mut self, reference: &TextRef) -> Result<Value, MissingText> {
        Ok(serde_json::from_str(&self.get(reference)?).unwrap_or_default())
    }

    /// As [`Self::get_json`], for the rules, which read the same arguments again and again. Missing ones are null.
    pub(crate) fn arguments(&mut self, reference: &TextRef) -> Arc<Value> {
        if let Some(arguments) = self.cache.arguments.get(&reference.sha256) {
            return arguments.clone();
        }
        let Ok(arguments) = self.get_json(reference).map(Arc::new) else { return Arc::default() };
        self.cache.make_room(reference.bytes as usize);
        self.cache.arguments.insert(reference.sha256, arguments.clone());
        arguments
    }

    pub(crate) fn get_as(&mut self, reference: &TextRef, form: Form) -> Result<Arc<str>, MissingText> {
        let text = self.get(reference)?;
        Ok(match form {
            Form::AsItIs => text,
            Form::Arguments => strings_of(&text).unwrap_or_default().into(),
        })
    }

    pub(crate) fn cached_reading(&self, key: u128) -> Option<Arc<Reading>> {
        self.cache.readings.get(&key).cloned()
    }

    /// Remembers the reading of a call whose arguments have this size.
    pub(crate) fn cache_reading(&mut self, key: u128, reading: Arc<Reading>, argument_bytes: u64) {
        /// About the size of the lines that a reading quotes from a result.
        const EXCERPT_BYTES: usize = 1_000;
        self.cache.make_room(0);
        self.cache.reading_bytes += argument_bytes as usize + EXCERPT_BYTES;
        self.cache.readings.insert(key, reading);
    }

    pub(crate) fn labels(&mut self) -> &mut Lookup<u128, Arc<str>> {
        &mut self.cache.labels
    }

    pub(crate) fn protections(&mut self) -> &mut Lookup<u128, Protection> {
        &mut self.cache.protections
    }

    pub(crate) fn indexed(&mut self, reference: &TextRef, form: Form) -> Result<Arc<Indexed>, MissingText> {
        let key = (reference.sha256, form);
        if let Some(indexed) = self.cache.indexed.get(&key) {
            return Ok(indexed.clone());
        }
        let indexed = Arc::new(Indexed::new(self.get_as(reference, form)?));
        self.cache.make_room(indexed.memory());
        self.cache.indexed.insert(key, indexed.clone());
        Ok(indexed)
    }

    pub(crate) fn sketch(&mut self, reference: &TextRef) -> Result<Sketch, MissingText> {
        let hash = reference.sha256;
        if let Some(sketch) = self.cache.sketches.get(&hash) {
            return Ok(sketch.clone());
        }
        let in_memory = self.cache.saved.contains_key(&hash) || self.cache.unsaved.contains_key(&hash);
        let sketch = match if in_memory { None } else { self.archive.sketch(&hash) } {
            Some(bytes) => Sketch::from_bytes(&bytes),
            None => {
                // One sketch serves both forms, so it must follow from the text alone.
                let form = if is_arguments(&self.get(reference)?) { Form::Arguments } else { Form::AsItIs };
                let sketch = Sketch::of(&*self.indexed(reference, form)?);
                self.cache.unsaved_sketches.push(hash);
                sketch
            }
        };
        self.cache.sketches.insert(hash, sketch.clone());
        Ok(sketch)
    }
}
