//! Bills what a host's own running total has beyond the requests that its transcripts list, such as recaps.

use std::collections::{BTreeMap, HashMap};

use governor_core::Tokens;
use governor_core::input::Usage;
use governor_engine::{BilledRequest, HostTotal, RequestKind};

use crate::bill::SessionBill;

pub(crate) fn add_unlisted_requests(sessions: &mut [SessionBill]) {
    // A total covers the sub-agents and every version of a session.
    let mut families = HashMap::<_, Vec<_>>::new();
    for (index, session) in sessions.iter().enumerate() {
        families.entry(session.id.root()).or_default().push(index);
    }
    for family in Vec::from_iter(families.into_values()) {
        let latest = |index: &&usize| sessions[**index].host_totals.last().map(|total| total.at);
        let Some(&owner) = family.iter().max_by_key(latest).filter(|index| latest(index).is_some()) else {
            continue;
        };
        let listed = without_copies(family.iter().flat_map(|&index| &sessions[index].requests));
        let first_with_usage = listed.iter().find(|it| it.is_reply() && !it.lacks_usage).map(|it| it.at);
        let unlisted = remainders(&sessions[owner].host_totals, listed);
        // While a host stores only totals, its requests have no usage, and yet nothing is missing.
        if let Some(last_total) = unlisted.last() {
            let is_in_total = |at| at <= last_total.at && first_with_usage.is_none_or(|first| at < first);
            for index in family {
                for request in sessions[index].requests.iter_mut().filter(|request| is_in_total(request.at)) {
                    request.lacks_usage = false;
                }
            }
        }
        sessions[owner].requests.extend(unlisted);
    }
}

/// The fullest copy of each request, in the order of time.
fn without_copies<'a>(requests: impl Iterator<Item = &'a BilledRequest>) -> Vec<&'a BilledRequest> {
    let mut requests: Vec<_> = requests.collect();
    requests.sort_by_key(|request| (&request.response_id, request.usage.prompt(), !request.usage.output.0));
    requests.dedup_by(|copy, first| {
        copy.response_id.is_some()
            && (&copy.response_id, copy.usage.prompt()) == (&first.response_id, first.usage.prompt())
    });
    requests.sort_by_key(|request| request.at);
    requests
}

/// For each total, the usage that neither the `listed` requests nor an earlier remainder explain.
fn remainders(totals: &[HostTotal], listed: Vec<&BilledRequest>) -> Vec<BilledRequest> {
    let mut listed = listed.into_iter().peekable();
    let mut explained = BTreeMap::<&str, Usage>::new();
    let main_model = totals.iter().max_by_key(|total| total.usage.prompt()).map_or("", |total| &total.model);
    let mut remainders = Vec::new();
    for total in totals {
        while let Some(request) = listed.next_if(|request| total.until.is_none_or(|until| request.at < until))
        {
            // A cloud or a gateway may have another name for a model in its replies than in the requests.
            let named =
                |is_it: &dyn Fn(&str) -> bool| totals.iter().map(|it| &*it.model).find(|model| is_it(model));
            let model = named(&|model| model == request.model)
                .or_else(|| named(&|model| model.contains(&request.model) || request.model.contains(model)));
            let sum = explained.entry(model.unwrap_or(main_model)).or_default();
            *sum = *sum + request.usage;
        }
        let known = explained.entry(&total.model).or_default();
        let more = |part: fn(&Usage) -> Tokens| (part(&total.usage) - part(known)).0;
        let mut usage = Usage::new(
            more(|it| it.input),
            more(|it| it.output),
            more(|it| it.cache_read),
            more(|it| it.cache_write),
        );
        // A total does not say how long its cache writes are kept, so they are taken to be like most of the others.
        if known.cache_write_1h > known.cache_write - known.cache_write_1h {
            usage.cache_write_1h = usage.cache_write;
        }
        if usage != Usage::default() {
            *known = *known + usage;
            remainders.push(BilledRequest {
                kind: RequestKind::Unlisted,
                ..BilledRequest::new(&total.model, total.at, usage)
            });
        }
    }
    remainders
}
