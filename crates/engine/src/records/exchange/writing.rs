//! Journaling an exchange.

use foldhash::HashMap;
use governor_core::text::Texts;
use xxhash_rust::xxh3::xxh3_128;

use super::{BodySizes, Exchange, ExchangeDetails, Piece, Purpose};
use crate::session::transaction::Transaction;
use crate::{Error, Fact};

/// An exchange with its texts.
#[derive(Debug, Clone, Default)]
pub struct NewExchange<'a> {
    /// All but the bodies.
    pub details: ExchangeDetails,
    /// The request's path.
    pub path: &'a str,
    /// The host's body, cut into pieces that later requests are likely to repeat.
    pub original: Vec<&'a str>,
    /// The body that the provider got, cut likewise, if it differs.
    pub sent: Option<Vec<&'a str>>,
    /// The body of the reply.
    pub reply: &'a str,
}

/// The pieces of the latest turn that this process recorded, by their hashes. Without them, the next exchange
/// simply names all of its pieces.
#[derive(Debug)]
pub(crate) struct LastBodies {
    seq: u64,
    original: Vec<u128>,
    sent: Vec<u128>,
}

impl Transaction<'_> {
    /// Journals an exchange with a provider.
    pub fn record_exchange(&mut self, mut exchange: NewExchange<'_>) -> Result<(), Error> {
        self.start_if_new()?;
        let Transaction { session, texts, at, .. } = self;
        let bytes = |pieces: &[&str]| pieces.iter().map(|piece| piece.len() as u64).sum();
        let sizes = (exchange.details.purpose == Purpose::Side).then(|| BodySizes {
            original: bytes(&exchange.original),
            sent: bytes(exchange.sent.as_ref().unwrap_or(&exchange.original)),
        });
        let withheld = session.state.forgotten;
        if withheld {
            exchange.original.clear();
            exchange.sent.iter_mut().for_each(Vec::clear);
            exchange.reply = "";
        }
        let last = session.last_bodies.as_ref();
        let (original, original_hashes) =
            difference(&exchange.original, last.map_or(&[], |last| &last.original), texts);
        let (sent, sent_hashes) =
            exchange.sent.map(|sent| difference(&sent, last.map_or(&[], |last| &last.sent), texts)).unzip();
        let purpose = exchange.details.purpose;
        let recorded = Exchange {
            details: exchange.details,
            path: texts.put(exchange.path),
            base: last.map(|last| last.seq),
            original,
            sent,
            reply: (!exchange.reply.is_empty()).then(|| texts.put(exchange.reply)),
            withheld,
            sizes,
        };
        let seq = session.take_turn(*at, None, Fact::Exchange(recorded.into()), texts)?.seq;
        if purpose == Purpose::Turn {
            let sent = sent_hashes.unwrap_or_else(|| original_hashes.clone());
            session.last_bodies = Some(LastBodies { seq, original: original_hashes, sent });
        }
        Ok(())
    }
}

/// `body` as runs of the `base` and new texts, and the hash of each of its pieces.
fn difference(body: &[&str], base: &[u128], texts: &mut Texts<'_>) -> (Vec<Piece>, Vec<u128>) {
    let places: HashMap<_, _> = base.iter().zip(0..).collect();
    let hashes: Vec<_> = body.iter().map(|text| xxh3_128(text.as_bytes())).collect();
    let mut pieces = Vec::new();
    for (text, hash) in body.iter().zip(&hashes) {
        match (pieces.last_mut(), places.get(hash)) {
            (Some(Piece::Copied(first, count)), _) if base.get(*first + *count) == Some(hash) => *count += 1,
            (_, Some(&place)) => pieces.push(Piece::Copied(place, 1)),
            (_, None) => pieces.push(Piece::Text(texts.put(text))),
        }
    }
    (pieces, hashes)
}
