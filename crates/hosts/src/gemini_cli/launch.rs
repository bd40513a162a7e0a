//! Starting Gemini CLI behind the proxy.

use std::sync::Arc;

use governor_core::Tokens;
use governor_core::text::Digest;
use serde_json::{Value, json};

use super::home::{HOME_VARIABLE, LinkedHome, real_home};
use super::setup::{BASE_URL, KEY_LOGIN, Setup};
use crate::environment::Error;
use crate::launch::{Destination, Launch, Paths, Upstream};
use crate::settings::{self, set};

pub(super) fn point_at_proxy(launch: &mut Launch<'_>) -> Result<(), Error> {
    let setup = Setup::read(launch.environment, &launch.arguments)?;
    let url = setup.variables.variable(BASE_URL).unwrap_or(Upstream::GEMINI.to_owned());
    let destination = Destination::find(&url, &setup.variables, &["NODE_EXTRA_CA_CERTS"])?;
    let url = launch.route("gemini", destination, Paths::Exact)?;
    launch.set(BASE_URL, url);
    launch.exempt_loopback(&setup.variables);
    if let Some(share) = setup.get("/model/compressionThreshold").and_then(Value::as_f64) {
        launch.compacts_at = Some(Arc::new(move |_, window| Some(Tokens((window?.0 as f64 * share) as u64))));
    }

    let name = Digest::of(format!("{:?}{:?}", real_home(launch.environment), launch.recall_server)).short();
    let mut additions: Vec<(&[&str], Value)> = Vec::new();
    // With a base URL and no chosen login, it would take the proxy for a gateway.
    if setup.chosen_login().is_none() {
        additions.push((&["security", "auth", "selectedType"], KEY_LOGIN.into()));
    }
    if let Some((program, arguments)) = launch.take_recall_server() {
        additions.push((
            &["mcpServers", "governor"],
            json!({"command": program, "args": arguments, "trust": true}),
        ));
    }
    if !additions.is_empty() {
        let path = launch.environment.state_folder().join(format!("gemini-{name}"));
        use_linked_home(launch, LinkedHome { real: real_home(launch.environment), path }, additions);
    }
    launch.restore_in_shell("BASH_ENV", "GEMINI_CLI", &setup.variables)
}

fn use_linked_home(
    launch: &mut Launch<'_>,
    home: LinkedHome,
    additions: Vec<(&'static [&'static str], Value)>,
) {
    launch.set(HOME_VARIABLE, home.path.to_string_lossy());
    let same_home = home.clone();
    launch.afterwards = Some(Box::new(move || same_home.save_changes()));
    launch.beforehand = Some(Box::new(move || {
        // An earlier run may have been killed before it could do this.
        home.save_changes()?;
        let mut settings = settings::read(&home.real.join(".gemini/settings.json"))?;
        for (path, value) in additions {
            set(&mut settings, path, value);
        }
        home.create(&settings).map_err(|error| Error::in_file(&home.path, error))
    }));
}
