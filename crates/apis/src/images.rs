//! Images in the one form in which they are stored and recalled: as data URLs.

use crate::json::Json;

/// The image in a part of a message, in any API's form, if the part holds its data and not only its address.
pub(crate) fn data_url(part: Json<'_>) -> Option<String> {
    let part = part.object().ok()?;
    let url = match part.get("image_url") {
        Some(url) if url.is_string() => url.parse().ok()?,
        Some(image) => image.object().ok()?.string("url")?,
        None if part.get("image").is_some_and(|image| image.object().is_ok()) => {
            let image = part.get("image")?.object().ok()?;
            let data = image.get("source")?.object().ok()?.string("bytes")?;
            format!("data:image/{};base64,{data}", image.string("format")?)
        }
        None => {
            let source = ["source", "inlineData", "inline_data"]
                .iter()
                .find_map(|name| part.get(name))?
                .object()
                .ok()?;
            let kind = ["media_type", "mimeType", "mime_type"].iter().find_map(|name| source.string(name))?;
            format!("data:{kind};base64,{}", source.string("data")?)
        }
    };
    if url.starts_with("data:image/") && !url.contains('\n') { Some(url) } else { None }
}

/// The text that stands for an item's attachments, if every one of them is among these images.
pub(crate) fn joined(images: &[String], attachments: u32) -> Option<String> {
    (attachments > 0 && images.len() == attachments as usize).then(|| images.join("\n"))
}
