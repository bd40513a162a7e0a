//! A provider's reply on its way to an agent that works under other names than the recorded ones.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use governor_apis::{Api, ArgumentRewriter, event_stream};
use hyper::body::{Body, Frame};
use hyper::header::CONTENT_LENGTH;

use super::names::Names;
use crate::http::server::{Response, is_event_stream};

struct Renamed {
    body: reqwest::Body,
    names: Names,
    /// `None` once the body has ended.
    rewriter: Option<ArgumentRewriter>,
    /// It is there if the reply is in Bedrock's binary form.
    decoder: Option<event_stream::Decoder>,
}

impl Names {
    /// A reply with the present names in the arguments of its calls. It must not be compressed.
    pub(crate) fn rename_calls(self, api: &'static dyn Api, mut reply: Response) -> Response {
        if self.is_empty() {
            return reply;
        }
        reply.headers_mut().remove(CONTENT_LENGTH);
        let decoder = is_event_stream(reply.headers()).then(Default::default);
        reply.map(|body| {
            reqwest::Body::wrap(Renamed {
                body,
                decoder,
                names: self,
                rewriter: Some(ArgumentRewriter::new(api)),
            })
        })
    }
}

impl Body for Renamed {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, reqwest::Error>>> {
        let Self { body, names, rewriter, decoder } = &mut *self;
        let Some(unfinished) = rewriter else { return Poll::Ready(None) };
        let rename = |text: &str| names.to_present(text);
        let is_binary = decoder.is_some();
        let as_sent =
            |text: String| if is_binary { Bytes::from(event_stream::encode(&text)) } else { text.into() };
        let Some(frame) = ready!(Pin::new(body).poll_frame(context)) else {
            return Poll::Ready(
                rewriter.take().map(|rewriter| Ok(Frame::data(as_sent(rewriter.finish(&rename))))),
            );
        };
        let rewrite = |data: Bytes| {
            let text = decoder.as_mut().map(|decoder| decoder.push(&data));
            as_sent(unfinished.push(text.as_ref().map_or(&data, String::as_bytes), &rename))
        };
        Poll::Ready(Some(frame.map(|frame| frame.map_data(rewrite))))
    }
}
