//! A manifest stored as its difference from the one before, so that the journal grows linearly
//! with the session, and not quadratically.

use std::collections::BTreeMap;

use governor_core::text::Digest;
use serde::{Deserialize, Serialize};

use crate::{Error, Manifest, Prompt, Segment};

/// All that is needed to rebuild a manifest from the segments of the previous one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delta {
    /// The hash of the whole manifest.
    pub manifest_hash: Digest,
    /// The size of all segments.
    pub actual_estimated_tokens: u64,
    /// The size of the included segments.
    pub proposed_estimated_tokens: u64,
    prompt: Prompt<Piece>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum Piece {
    /// The previous segments from the first index up to, but without, the second.
    Kept(usize, usize),
    New(Segment),
}

impl Delta {
    /// Compiles `prompt`, and keeps only what `previous` does not hold.
    pub fn compile(previous: &[Segment], prompt: &Prompt) -> Result<Self, Error> {
        let manifest = prompt.compile()?;
        Ok(Self {
            manifest_hash: manifest.manifest_hash,
            actual_estimated_tokens: manifest.actual_estimated_tokens,
            proposed_estimated_tokens: manifest.proposed_estimated_tokens,
            prompt: prompt.with_segments(pieces(previous, &prompt.segments)),
        })
    }

    /// The segments of this manifest, on which the next delta builds.
    ///
    /// This hashes nothing and cannot fail: only [`Delta::rebuild`] notices a wrong `previous`.
    pub fn segments(&self, previous: &[Segment]) -> Vec<Segment> {
        let mut unused = previous.len();
        let mut segments = Vec::new();
        for piece in &self.prompt.segments {
            match piece {
                Piece::New(segment) => segments.push(segment.clone()),
                Piece::Kept(start, end) => {
                    // No segment is kept twice, so a damaged delta cannot multiply them.
                    let kept =
                        previous.get(*start..*end).filter(|kept| kept.len() <= unused).unwrap_or_default();
                    unused -= kept.len();
                    segments.extend_from_slice(kept);
                }
            }
        }
        segments
    }

    /// The whole manifest, checked against the recorded hash.
    pub fn rebuild(&self, previous: &[Segment]) -> Result<Manifest, Error> {
        let manifest = self.prompt.with_segments(self.segments(previous)).compile()?;
        let recorded = self.manifest_hash;
        let rebuilt = manifest.manifest_hash;
        if recorded != rebuilt {
            return Err(Error::new("manifestHash", format!("is {recorded}, but rebuilding gives {rebuilt}")));
        }
        Ok(manifest)
    }
}

fn pieces(previous: &[Segment], current: &[Segment]) -> Vec<Piece> {
    let common = previous.iter().zip(current).take_while(|(old, new)| old == new).count();
    // Most requests only append, and leave this empty.
    let moved: BTreeMap<_, _> = previous
        .iter()
        .enumerate()
        .skip(common)
        .map(|(index, old)| (old.segment_id.as_str(), index))
        .collect();
    let mut pieces = Vec::from_iter((common > 0).then_some(Piece::Kept(0, common)));
    for segment in &current[common..] {
        let old =
            moved.get(segment.segment_id.as_str()).copied().filter(|&index| previous[index] == *segment);
        match (old, pieces.last_mut()) {
            (Some(index), Some(Piece::Kept(_, end))) if *end == index => *end += 1,
            (Some(index), _) => pieces.push(Piece::Kept(index, index + 1)),
            (None, _) => pieces.push(Piece::New(segment.clone())),
        }
    }
    pieces
}
