//! When the context must be condensed whether or not that pays, and how much of it can then stay.

use crate::decision::Reason;
use crate::input::Ability;
use crate::rules::meter;
use crate::rules::next_request::NextRequest;
use crate::state::ViewItem;

/// Providers take at most 20 to 32 MB and 100 images in a request. The rest is left for text and for new images.
const IMAGE_LIMIT: ImageLoad = ImageLoad { bytes: 16 << 20, count: 80 };

/// The size and the number of some images.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct ImageLoad {
    bytes: u64,
    count: u64,
}

impl ImageLoad {
    pub(super) fn with(self, item: &ViewItem) -> Self {
        item.images.map_or(self, |images| Self {
            bytes: self.bytes + images.data.bytes,
            count: self.count + u64::from(images.count),
        })
    }

    /// Whether they take more than one `part`th of what a request may hold.
    pub(super) fn exceeds(self, part: u64) -> bool {
        self.bytes * part > IMAGE_LIMIT.bytes || self.count * part > IMAGE_LIMIT.count
    }
}

/// Why the context must shrink before this request, if it must.
pub(super) fn reason(next: &NextRequest<'_>) -> Option<Reason> {
    let images = next.state.view().recent().iter().fold(ImageLoad::default(), ImageLoad::with);
    let setup = next.state.setup();
    let policy = &next.state.setup().policy;
    let threshold = policy.compact_threshold.unwrap_or(policy.steer_threshold);
    // A host that can compact on request is asked to do that instead.
    let is_full = !setup.can(Ability::Compact)
        && next.window.is_some_and(|window| meter::reaches(next.size, window, threshold));
    let reasons = [
        (next.state.needs_smaller_request(), Reason::TooLong),
        (images.exceeds(1), Reason::TooManyImages),
        (is_full, Reason::Threshold),
    ];
    reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
}
