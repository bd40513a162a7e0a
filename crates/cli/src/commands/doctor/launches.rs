//! What `governor run` would do with each host, as it is configured here.

use governor_hosts::{Destination, Environment, Launch, Wrappers};
use governor_proxy::Route;

use super::Check;
use crate::app::App;
use crate::commands::run::recall_server;
use crate::failure::{Failure, Outcome};
use crate::hosts::Host;

/// A host that starts alone is no fault, because that is what keeps it safe.
pub(super) fn checks(app: &App, environment: &Environment) -> Outcome<Vec<Check>> {
    let scratch = tempfile::tempdir().map_err(Failure::input)?;
    let mut checks = Vec::new();
    for host in Wrappers::hosts() {
        let mut launch = Launch::rehearsal(host, environment, scratch.path());
        launch.recall_server = Some(recall_server(app, &app.journal_path()?)?);
        let found = match host.launch(&mut launch) {
            Ok(()) => describe(host, &launch),
            Err(reason) => format!("`run` would start it alone, because {reason}. It then works as usual."),
        };
        checks.push(Check::fine(host.name(), found));
    }
    Ok(checks)
}

fn describe(host: Host, launch: &Launch<'_>) -> String {
    let mut places = Vec::new();
    for upstream in &launch.upstreams {
        places.push(place(&upstream.destination));
        places.extend(
            upstream.for_login.iter().map(|(_, login)| format!("with a subscription {}", place(login))),
        );
    }
    let mut sentences = vec![format!("`run` would govern it. Its requests go to {}.", places.join(", and "))];
    if launch.login_checks.iter().any(|(name, _)| *name == host.name()) {
        sentences.push("Its login is checked again at each start.".into());
    }
    if launch.losses.is_empty() && launch.small_losses.is_empty() {
        sentences.push("It loses nothing.".into());
    }
    sentences.extend(launch.losses.iter().cloned());
    sentences.extend(launch.small_losses.iter().map(|loss| (*loss).to_owned()));
    sentences.join(" ")
}

fn place(destination: &Destination) -> String {
    match destination.network.route {
        Route::Through(_) => format!("{} through your proxy", destination.origin()),
        Route::Direct | Route::FromEnvironment => destination.origin(),
    }
}
