//! Bedrock's binary stream of events, as server-sent events and back. All else reads and stores only that text.
//!
//! InvokeModel wraps each event of the model's own API in a `chunk`, and the text has it unwrapped. Any other event
//! becomes an object whose one member has its name.

use aws_smithy_eventstream::frame::{read_message_from, write_message_to};
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::json::{Json, parse_value, quoted};

/// The content type of such a stream.
pub const CONTENT_TYPE: &str = "application/vnd.amazon.eventstream";
const CHUNK: &str = "chunk";
const EXCEPTION: &str = "exception";

/// Turns a stream into text while it comes.
#[derive(Default)]
pub struct Decoder {
    unfinished: Vec<u8>,
}

impl Decoder {
    /// Takes the next bytes, and returns the events that they complete. A damaged one is passed over.
    pub fn push(&mut self, data: &[u8]) -> String {
        self.unfinished.extend(data);
        let mut text = String::new();
        let mut rest = &self.unfinished[..];
        while let Some((frame, later)) = split_frame(rest) {
            text.extend(read_message_from(frame).ok().as_ref().and_then(as_text));
            rest = later;
        }
        self.unfinished.drain(..self.unfinished.len() - rest.len());
        text
    }
}

/// A frame begins with its length.
fn split_frame(stream: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = u32::from_be_bytes(*stream.first_chunk()?);
    stream.split_at_checked(usize::try_from(length).ok().filter(|length| *length > 0)?)
}

fn as_text(message: &Message) -> Option<String> {
    let header = |name: &str| {
        let header = message.headers().iter().find(|header| header.name().as_str() == name)?;
        Some(header.value().as_string().ok()?.as_str())
    };
    let payload = String::from_utf8_lossy(message.payload());
    let (name, data) = match header(":event-type") {
        Some(CHUNK) => {
            let event = BASE64_STANDARD.decode(Json(&payload).object().ok()?.string("bytes")?).ok()?;
            (CHUNK, String::from_utf8_lossy(&event).into_owned())
        }
        Some(name) => (name, format!("{{{}:{payload}}}", quoted(name))),
        None => {
            let details = parse_value(&payload).unwrap_or_default();
            let message = details["message"].as_str().or(header(":error-message"));
            let kind = header(":exception-type").or(header(":error-code"));
            (EXCEPTION, json!({"error": {"type": kind, "message": message}}).to_string())
        }
    };
    Some(format!("event: {name}\ndata: {}\n\n", data.replace(['\n', '\r'], " ")))
}

/// The stream for the text of whole events.
pub fn encode(text: &str) -> Vec<u8> {
    let mut stream = Vec::new();
    for message in text.split_terminator("\n\n").filter_map(as_message) {
        // This fails only for an event of 4 GiB.
        _ = write_message_to(&message, &mut stream);
    }
    stream
}

fn as_message(event: &str) -> Option<Message> {
    let (name, data) = event.strip_prefix("event: ")?.split_once("\ndata: ")?;
    let header = |name, value: &str| Header::new(name, HeaderValue::String(value.to_owned().into()));
    let (kind, payload) = match name {
        CHUNK => (header(":event-type", name), json!({"bytes": BASE64_STANDARD.encode(data)}).to_string()),
        EXCEPTION => {
            let error = &parse_value(data)?["error"];
            (
                header(":exception-type", error["type"].as_str()?),
                json!({"message": error["message"]}).to_string(),
            )
        }
        _ => (header(":event-type", name), Json(data).object().ok()?.get(name)?.0.to_owned()),
    };
    let message_type = header(":message-type", if name == EXCEPTION { EXCEPTION } else { "event" });
    Some(Message::new_from_parts(
        vec![kind, header(":content-type", "application/json"), message_type],
        payload,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_event_comes_back_wherever_the_stream_is_cut() {
        let text = "event: chunk\ndata: {\"type\":\"ping\",\"é\":1}\n\n\
                    event: metadata\ndata: {\"metadata\":{\"usage\": 1}}\n\n\
                    event: exception\ndata: {\"error\":{\"message\":\"Wait.\",\"type\":\"throttlingException\"}}\n\n";
        let stream = encode(text);
        for chunk_bytes in [1, 7, 900] {
            let mut decoder = Decoder::default();
            let decoded: String = stream.chunks(chunk_bytes).map(|chunk| decoder.push(chunk)).collect();
            assert_eq!(encode(&decoded), stream);
            assert!(decoded.starts_with(text.split("event: exception").next().unwrap()));
        }
    }
}
