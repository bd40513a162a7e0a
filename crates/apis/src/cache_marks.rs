//! The marks with which a request for Claude asks for its prompt to be cached.

use crate::api::CacheMarks;
use crate::json::{Json, Object, Span, span_of, splice, with_member};

const MEMBER: &str = "cache_control";
/// The only member of a mark that is a block of its own.
const POINT: &str = "cachePoint";
const SHORT_SECONDS: u32 = 300;
const LONG_SECONDS: u32 = 3_600;

/// The places of the marks of an element: on itself, on its blocks, and on the blocks of a result.
pub(crate) fn find(element: &str) -> Vec<(Span, u32)> {
    let mark = |holder: Object<'_>| {
        holder.get(MEMBER).or(holder.get(POINT)).map(|mark| (span_of(mark.0, element), seconds(mark.0)))
    };
    holders(element).into_iter().filter_map(|(_, holder)| mark(holder)).collect()
}

/// An element without its marks.
pub(crate) fn removed(element: &str) -> String {
    let place = |(json, holder): (Json<'_>, Object<'_>)| match holder.get(POINT) {
        Some(_) => Some(span_of(json.0, element)),
        None => holder.member_span(MEMBER, element),
    };
    splice(element, holders(element).into_iter().filter_map(place).map(|span| (span, None)).collect())
        .into_owned()
}

/// Whether a block is only a mark. The model does not read it.
pub(crate) fn is_point(block: Json<'_>) -> bool {
    /// A longer block has more in it than a mark.
    const MOST_BYTES: usize = 200;
    block.0.len() < MOST_BYTES && block.object().is_ok_and(|members| members.get(POINT).is_some())
}

/// The objects in an element that may have a mark.
fn holders(element: &str) -> Vec<(Json<'_>, Object<'_>)> {
    let mut holders = Vec::new();
    let mut waiting = vec![(Json(element), 0)];
    while let Some((part, depth)) = waiting.pop() {
        let may_have_mark = part.0.contains(MEMBER) || part.0.contains(POINT);
        let Some(fields) = may_have_mark.then(|| part.object().ok()).flatten() else { continue };
        if depth < 2 {
            let inner = fields.elements("content").unwrap_or_default();
            waiting.extend(inner.into_iter().map(|block| (block, depth + 1)));
        }
        holders.push((part, fields));
    }
    holders
}

/// The lifetime that a request's top-level mark asks for, if it has one.
pub(crate) fn of_settings(settings: &[(String, String)]) -> Option<u32> {
    settings.iter().find(|(name, value)| name == MEMBER && value != "null").map(|(_, mark)| seconds(mark))
}

fn seconds(mark: &str) -> u32 {
    let lifetime = Json(mark).object().ok().and_then(|mark| mark.string("ttl"));
    if lifetime.is_none_or(|lifetime| lifetime == "5m") { SHORT_SECONDS } else { LONG_SECONDS }
}

/// This mark, asking for the long lifetime.
pub(crate) fn lengthened(mark: &str) -> Option<String> {
    with_member(mark, &["ttl"], r#""1h""#)
}

/// `body`, with its top-level mark asking for the long lifetime.
pub(crate) fn with_longer_top_level_mark(body: &str) -> Option<String> {
    with_member(body, &[MEMBER, "ttl"], r#""1h""#)
}

/// A block, a tool or a plain text with a mark. A plain text becomes a list with one block.
///
/// A mark at the top level of the request would need no such change, but Bedrock and some gateways reject one.
pub(crate) fn marked(form: CacheMarks, part: Json<'_>, seconds: u32) -> Option<String> {
    let lifetime = if seconds > SHORT_SECONDS { r#","ttl":"1h""# } else { "" };
    if form == CacheMarks::Blocks {
        // Bedrock rejects a mark straight after reasoning, and after most kinds of document.
        let block = part.object().ok()?;
        let takes_mark = ["reasoningContent", "document"].iter().all(|name| block.get(name).is_none());
        return takes_mark.then(|| format!(r#"{},{{"{POINT}":{{"type":"default"{lifetime}}}}}"#, part.0));
    }
    let mark = format!(r#"{{"type":"ephemeral"{lifetime}}}"#);
    if part.is_string() {
        return (part.0 != r#""""#)
            .then(|| format!(r#"[{{"type":"text","text":{},"{MEMBER}":{mark}}}]"#, part.0));
    }
    let is_reasoning = part.object().ok()?.string("type").is_some_and(|kind| kind.ends_with("thinking"));
    if is_reasoning { None } else { with_member(part.0, &[MEMBER], &mark) }
}

/// A message with a mark on its last block.
pub(crate) fn marked_message(form: CacheMarks, message: &str, seconds: u32) -> Option<String> {
    let last = Json(message).object().ok()?.elements("content").ok()?.pop()?;
    Some(splice(message, vec![(span_of(last.0, message), Some(marked(form, last, seconds)?))]).into_owned())
}
