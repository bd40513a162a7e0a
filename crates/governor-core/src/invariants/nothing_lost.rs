//! All that the model has read is still sent, or can be recalled by a ref that is sent.

use super::violation::{Broken, require};
use crate::policy::Policy;
use crate::state::{ItemKind, View};
use crate::text::{TextRef, Texts};
use crate::tools::ToolCall;

pub(super) fn check(view: &View, policy: &Policy, texts: &mut Texts<'_>) -> Result<(), Broken> {
    for item in view.items().iter().filter(|item| item.shown() != item.text) {
        let (Some(shown), Some(original)) = (item.shown(), item.text) else { continue };
        require(texts.get(&shown)?.contains(&original.sha256.short()), "a shortened result has no ref")?;
    }

    let outline = view.outline().and_then(|outline| outline.text).map(|text| texts.get(&text)).transpose()?;
    let outline = outline.unwrap_or_default();
    let has_ref = |text: &TextRef| outline.contains(&text.sha256.short());
    for item in view.history().filter(|item| item.is_condensed()) {
        require(!item.must_stay, "an item that is not understood has left")?;
        let mut stored = Vec::from_iter(item.images.map(|images| images.data));
        stored.extend(item.hosted_calls.iter().filter_map(|call| call.output));
        match item.text {
            Some(text) if item.kind == ItemKind::Result => stored.push(text),
            Some(text) => {
                require(has_ref(&text) || outline.contains(&*texts.get(&text)?), "a message is lost")?
            }
            None => {}
        }
        require(stored.iter().all(|text| text.bytes == 0 || has_ref(text)), "a result or an image is lost")?;

        let hosted = item.hosted_calls.iter().map(|call| (&call.tool, &call.input));
        for (tool, input) in item.calls.iter().map(|call| (&call.tool, &call.input)).chain(hosted) {
            let arguments = texts.get_json(input)?;
            let call = ToolCall::new(policy, tool, &arguments);
            let is_quoted = call.label_is_complete() && outline.contains(&call.long_label());
            require(is_quoted || has_ref(input), "the arguments of a call are lost")?;
        }
    }
    Ok(())
}
