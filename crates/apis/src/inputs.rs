//! Turning an item of a request into the governor's input.

use governor_core::Input;
use governor_core::input::{self, HostedCall, Message, Role, ToolResult};

use crate::block::Content;
use crate::hosted::Hosted;
use crate::images;
use crate::items::{Item, ItemKind, Placed, block_at, elements_of, text_of};
use crate::json::Json;

/// The hosted calls of one reply. A result becomes a part of its call: of the one that it names, or else of the last.
fn hosted_calls<'a>(parts: impl Iterator<Item = &'a Hosted>) -> Vec<HostedCall> {
    let mut calls = Vec::<(Option<&String>, HostedCall)>::new();
    for part in parts {
        let is_result = part.call.input.is_null() && part.awaits.is_none();
        let its_call = calls.iter_mut().rfind(|(id, _)| is_result && *id == part.answers.as_ref());
        match its_call {
            Some((_, call)) if call.output.is_none() => call.output.clone_from(&part.call.output),
            _ => calls.push((part.awaits.as_ref(), part.call.clone())),
        }
    }
    calls.into_iter().map(|(_, call)| call).collect()
}

/// The input that adds `item` to a context.
pub(crate) fn input_for(elements: &[Placed], item: &Item) -> Input {
    let contents = || item.places.iter().map(|&place| &block_at(elements, place).content);
    let mut calls = item.calls.iter().filter_map(|(id, place)| match &block_at(elements, *place).content {
        Content::Call(call) => Some(input::Call::new(id.clone(), &call.tool, call.input.clone())),
        _ => None,
    });
    if let Content::Result(output) = &block_at(elements, item.first()).content {
        let unknown = || {
            input::Call::new(item.id.clone(), output.tool.as_deref().unwrap_or_default(), Default::default())
        };
        let mut result = ToolResult::new(calls.next().unwrap_or_else(unknown), &output.text);
        result.is_error = output.is_error;
        result.reminders.clone_from(&output.reminders);
        result.images = output.attachments;
        result.image_data = images::joined(&output.images, output.attachments);
        result.for_program =
            item.calls.iter().any(|(_, place)| block_at(elements, *place).content.is_call_by_program());
        return result.into();
    }
    let role = match item.kind {
        ItemKind::Prompt | ItemKind::Summary => Role::User,
        ItemKind::Reply => Role::Assistant,
        _ => Role::System,
    };
    let mut message = Message::new(role, text_of(elements, &item.places));
    message.item = Some(item.id.clone());
    message.calls = calls.collect();
    message.transient = item.places.iter().all(|&place| block_at(elements, place).is_transient);
    message.paired_with.clone_from(&item.paired_with);
    let mut attached = Vec::new();
    let mut hosted_parts = Vec::new();
    for content in contents() {
        match content {
            Content::Reasoning(text) => message.reasoning_bytes += text.len() as u64,
            Content::Hosted(hosted) => {
                hosted_parts.push(&**hosted);
                message.images += u32::from(hosted.image.is_some());
                attached.extend(hosted.image.clone());
            }
            Content::Opaque(part) if role == Role::System => message.text += part,
            // Unless it is an image, it cannot be recalled, and so the whole item stays.
            Content::Opaque(part) => {
                message.images += 1;
                attached.extend(images::data_url(Json(part)));
            }
            Content::Tool(_) | Content::Text { .. } | Content::Call(_) | Content::Result(_) => {}
        }
    }
    message.hosted_calls = hosted_calls(hosted_parts.into_iter());
    for element in elements_of(elements, item) {
        message.needs_reasoning |= element.needs_reasoning && message.reasoning_bytes > 0;
        message.hosted_calls.extend(element.extras.iter().cloned());
        message.must_stay |= element.must_stay;
    }
    message.image_data = images::joined(&attached, message.images);
    let whole_elements = item.places.iter().filter(|place| place.block == 0);
    message.reasoning_bytes +=
        whole_elements.map(|place| elements[place.element].element.reasoning_bytes).sum::<u64>();
    message.into()
}
