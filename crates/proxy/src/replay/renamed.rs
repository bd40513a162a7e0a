//! A provider's reply on its way to an agent that works under other names than the recorded ones.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use governor_apis::{Api, ArgumentRewriter};
use hyper::body::{Body, Frame};
use hyper::header::CONTENT_LENGTH;

use super::names::Names;
use crate::http::server::Response;

struct Renamed {
    body: reqwest::Body,
    names: Names,
    /// `None` once the body has ended.
    rewriter: Option<ArgumentRewriter>,
}

impl Names {
    /// A reply with the present names in the arguments of its calls. It must not be compressed.
    pub(crate) fn rename_calls(self, api: &'static dyn Api, mut reply: Response) -> Response {
        if self.is_empty() {
            return reply;
        }
        reply.headers_mut().remove(CONTENT_LENGTH);
        reply.map(|body| {
            reqwest::Body::wrap(Renamed { body, names: self, rewriter: Some(ArgumentRewriter::new(api)) })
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
        let Self { body, names, rewriter } = &mut *self;
        let Some(unfinished) = rewriter else { return Poll::Ready(None) };
        let rename = |text: &str| names.to_present(text);
        Poll::Ready(match ready!(Pin::new(body).poll_frame(context)) {
            Some(frame) => {
                Some(frame.map(|frame| frame.map_data(|data| unfinished.push(&data, &rename).into())))
            }
            None => rewriter.take().map(|rewriter| Ok(Frame::data(rewriter.finish(&rename).into()))),
        })
    }
}
