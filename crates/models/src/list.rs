//! Finding a model in a list of prices, which may have it from its maker and from several sellers.

use governor_core::input::Seller;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use crate::family::Family;
use crate::listing::Listing;
use crate::name;

/// One model of one provider.
pub(crate) trait Offer {
    /// `None` for the model's maker.
    fn seller(&self) -> Option<Seller>;

    fn is_named(&self, spelling: &str) -> bool;

    fn listing(&self) -> Option<Listing>;
}

/// What a list says of a model.
pub(crate) struct Found {
    pub listing: Listing,
    /// Its prices are those of whoever served the request. Otherwise only its window and its ratios can be used.
    pub is_right_price: bool,
}

/// Looks a model up by its [`name::spellings`].
pub(crate) fn find<O: Offer>(
    offers: impl Iterator<Item = O> + Clone,
    spellings: [&str; 4],
    seller: Option<Seller>,
) -> Option<Found> {
    let offer_of = |seller: Option<Seller>| {
        let own = offers.clone().filter(|offer| offer.seller() == seller);
        spellings.into_iter().find_map(|spelling| own.clone().find(|offer| offer.is_named(spelling)))
    };
    let found = |offer: O, is_right_price| Some(Found { listing: offer.listing()?, is_right_price });

    if let Some(offer) = seller.and_then(|seller| offer_of(Some(seller))) {
        return found(offer, true);
    }
    let [bare, undated_bare, full, undated_full] = spellings;
    if let Some(offer) = offer_of(None)
        && Family(bare).is_sold_by_maker()
    {
        // OpenRouter passes the maker's price on.
        return found(offer, matches!(seller, None | Some(Seller::OpenRouter)));
    }
    // A name that only one seller uses shows who served the request.
    [full, undated_full, bare, undated_bare].into_iter().find_map(|spelling| {
        let mut named = offers.clone().filter(|offer| offer.seller().is_some() && offer.is_named(spelling));
        let first = named.next()?;
        let is_only_seller = named.all(|other| other.seller() == first.seller());
        found(first, seller.is_none() && is_only_seller)
    })
}

/// The seller with this id in genai-prices.
pub(crate) fn seller_named(id: &str) -> Option<Seller> {
    Seller::deserialize(StrDeserializer::<Error>::new(id)).ok()
}

pub(crate) const BUILT_IN: &str = include_str!("../data/list.tsv");

/// The offers of the built-in list.
pub(crate) fn built_in() -> impl Iterator<Item = Line> + Clone {
    BUILT_IN.lines().filter_map(|line| {
        let (seller, rest) = line.split_once('\t')?;
        let (names, json) = rest.split_once('\t')?;
        Some(Line { seller, names, json })
    })
}

/// A line of the built-in list. Only the line that is found is parsed, so a short-lived process can afford it.
pub(crate) struct Line {
    seller: &'static str,
    names: &'static str,
    json: &'static str,
}

impl Offer for Line {
    fn seller(&self) -> Option<Seller> {
        if self.seller.is_empty() { None } else { seller_named(self.seller) }
    }

    fn is_named(&self, spelling: &str) -> bool {
        self.names.split(' ').any(|pattern| name::fits(pattern, spelling))
    }

    fn listing(&self) -> Option<Listing> {
        serde_json::from_str(self.json).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_built_in_list_parses() {
        assert!(built_in().count() > 500);
        for line in built_in() {
            assert!(line.listing().is_some(), "{}", line.names);
            assert_eq!(line.seller().is_none(), line.seller.is_empty(), "{}", line.seller);
        }
    }
}
