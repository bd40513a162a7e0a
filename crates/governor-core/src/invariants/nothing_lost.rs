//! All that the model has read is still sent, or can be recalled by a ref that is sent.

use std::collections::BTreeSet;

use super::violation::{Broken, require};
use crate::state::View;
use crate::text::Texts;

pub(super) fn check(view: &View, texts: &mut Texts<'_>) -> Result<(), Broken> {
    for item in view.items().iter().filter(|item| item.shown() != item.text) {
        let (Some(shown), Some(original)) = (item.shown(), item.text) else { continue };
        require(texts.get(&shown)?.contains(&original.sha256.short()), "a shortened result has no ref")?;
    }

    let mut reachable = BTreeSet::new();
    if let Some(outline) = view.outline_edit() {
        reachable = refs_in(&texts.get(&outline.text)?);
        for listing in &outline.listings {
            require(reachable.contains(&listing.text.sha256.short()), "the outline does not name a listing")?;
            reachable.extend(refs_in(&texts.get(&listing.text)?));
        }
    }
    for item in view.history().filter(|item| item.is_condensed()) {
        require(!item.must_stay, "an item that is not understood has left")?;
        let hosted = item.hosted_calls.iter().flat_map(|call| call.texts());
        let arguments = item.calls.iter().map(|call| call.input);
        let mut stored =
            item.text.into_iter().chain(item.images.map(|images| images.data)).chain(hosted).chain(arguments);
        require(
            stored.all(|text| reachable.contains(&text.sha256.short())),
            &format!("a text or an image of item {} is lost", item.no.0),
        )?;
    }
    Ok(())
}

fn refs_in(text: &str) -> BTreeSet<String> {
    text.split(['[', ']']).filter(|part| part.len() == 12).map(str::to_owned).collect()
}
