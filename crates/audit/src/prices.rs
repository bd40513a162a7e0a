//! What a request costs in US dollars.

use std::collections::BTreeMap;

use governor_core::policy::Prices;
use governor_core::{Decimal, ModelProfile, Policy};
use governor_engine::BilledRequest;
use governor_models::{Catalogue, Model, SettingsTable};

use crate::bill::SessionBill;

/// The prices of all models. The first of these that knows a request prices it:
///
/// 1. a user's file in the catalogue;
/// 2. the cost that the host recorded with the request;
/// 3. a [policy](PriceList::with_policy), or the one under which the session was governed live;
/// 4. the catalogue's list prices at the time of the request.
#[derive(Debug, Default)]
pub struct PriceList {
    catalogue: Catalogue,
    policy: SettingsTable,
}

impl PriceList {
    /// The prices of this catalogue.
    pub fn new(catalogue: Catalogue) -> Self {
        Self { catalogue, policy: SettingsTable::default() }
    }

    /// Adds the prices that a policy states.
    #[must_use]
    pub fn with_policy(self, policy: &Policy) -> Self {
        Self { policy: table_of(&policy.prices), ..self }
    }

    /// The catalogue.
    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// What differs between two lists that price some request differently.
    pub(crate) fn fingerprint(&self) -> String {
        format!("{} {:?}", self.catalogue.fingerprint(), self.policy)
    }

    /// The price of a request; `None` if its model has none, or it has no usage.
    pub fn usd(&self, request: &BilledRequest) -> Option<Decimal> {
        self.price(request, &SettingsTable::default())
    }

    /// The same for a request of a session, whose own policy may state prices.
    pub fn usd_in(&self, session: &SessionBill, request: &BilledRequest) -> Option<Decimal> {
        self.price(request, &table_of(&session.prices))
    }

    fn price(&self, request: &BilledRequest, own_policy: &SettingsTable) -> Option<Decimal> {
        let name = &request.model;
        let defaults = self.policy.get(name).or(own_policy.get(name));
        self.catalogue.model_from(name, request.usage.seller).bill(request.at, &request.usage, defaults)
    }

    fn model(&self, request: &BilledRequest, own_policy: &SettingsTable) -> Model {
        let name = &request.model;
        self.catalogue
            .model_from(name, request.usage.seller)
            .with_defaults(self.policy.get(name).or(own_policy.get(name)))
    }

    /// What each kind of token costs at this request, and the whole of it, in a session whose policy has these prices.
    pub(crate) fn ratios_and_usd(
        &self,
        policy: &BTreeMap<String, Prices>,
        request: &BilledRequest,
    ) -> (ModelProfile, Option<Decimal>) {
        let policy = table_of(policy);
        let ratios = self.model(request, &policy).profile_at(request.at, request.usage.prompt());
        (ratios, self.price(request, &policy))
    }
}

fn table_of(prices: &BTreeMap<String, Prices>) -> SettingsTable {
    prices.iter().map(|(part, prices)| (part.clone(), *prices)).collect()
}
