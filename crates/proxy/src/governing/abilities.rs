//! What can be done to a request.

use std::collections::BTreeSet;

use governor_apis::{Request, ToolDefinition};
use governor_core::Policy;
use governor_core::input::{Ability, Mode};
use governor_core::policy::ToolKind;
use governor_hosts::{Caller, Login, RECALL_DESCRIPTION, host_named, profile_of};

use crate::settings::Settings;

/// Nothing leaves the context unless the model can get it back.
pub(super) fn of(
    request: &Request,
    caller: &Caller,
    settings: &Settings,
    policy: &Policy,
) -> BTreeSet<Ability> {
    // In shadow mode no tool is added, and the proposals are those that governing would make.
    let has_recall = (settings.has_recall && (caller.defers_tools || settings.mode == Mode::Shadow))
        || request.tools().any(|tool| leads_to_governor(tool, policy));
    let may_remove = has_recall && request.can_edit_history();
    // A gateway may pass requests on to a subscription, so there the host's own choice of lifetime stays.
    let may_cache = match caller.login {
        Login::ApiKey => true,
        Login::Other => request.cache_seconds().is_none(),
        Login::Subscription => false,
    };
    let abilities = [
        (Ability::Replace, true),
        (Ability::Restore, true),
        (Ability::Recall, has_recall),
        (Ability::Steer, request.can_take_notes()),
        (Ability::LoopNote, host_named(caller.host).is_some()),
        (Ability::Evict, may_remove),
        (Ability::Condense, may_remove),
        (Ability::CondenseInTurn, may_remove),
        (Ability::Cache, may_cache && request.api.facts().needs_cache_marks()),
    ];
    let of_request = abilities.into_iter().filter_map(|(ability, has)| has.then_some(ability));
    of_request.chain(profile_of(caller.host).hand_back.iter().copied()).collect()
}

/// Whether a tool brings back the governor's refs. Other servers have tools named `recall` too, for their own memory.
fn leads_to_governor(tool: &ToolDefinition, policy: &Policy) -> bool {
    let name = [tool.group.as_deref().unwrap_or_default(), &tool.name].concat().to_ascii_lowercase();
    match name.strip_suffix("recall") {
        _ if name != "recall"
            && policy.tools.get(&name).is_some_and(|tool| tool.kind == ToolKind::Recall) =>
        {
            true
        }
        Some(server) if server.contains("governor") || tool.json.contains(RECALL_DESCRIPTION) => true,
        // An agent's own tool counts unless its parameters show that it takes no ref.
        Some("" | "functions") => {
            tool.json.contains(r#""ref":"#) || !tool.json.contains(r#""properties":{""#)
        }
        _ => false,
    }
}
