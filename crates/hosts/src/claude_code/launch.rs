//! Starting Claude Code behind the proxy.

use std::sync::Arc;

use serde_json::{Value, json};

use super::ClaudeCode;
use super::clouds::{self, Provider};
use super::install::status_line_beside;
use super::organisation::RulesCheck;
use super::settings::Source;
use super::setup::{BASE_URL, Setup, gateway};
use super::window::Compaction;
use crate::environment::Error;
use crate::launch::{Launch, Paths, options, untested};
use crate::proxy_marker;
use crate::settings::set;

const RECALL_TOOL: &str = "mcp__governor__recall";
/// Says what each request is for. Claude Code leaves that out behind a base URL, unless it is asked.
const HINT_HEADERS: (&str, &str) = ("CLAUDE_CODE_GATEWAY_HINT_HEADERS", "1");
/// What else it turns off behind a base URL. A gateway of the user's may not support these, so there they stay off.
const FEATURES: [(&str, &str); 2] =
    [("ENABLE_TOOL_SEARCH", "true"), ("CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING", "1")];
/// A session in the background would outlive the proxy, and then fail.
const NO_BACKGROUND_SESSIONS: &str = "CLAUDE_CODE_DISABLE_AGENT_VIEW";
const BACKGROUND_IS_OFF: &str = "`/background` is off behind the proxy.";

pub(super) fn point_at_proxy(launch: &mut Launch<'_>) -> Result<(), Error> {
    let setup = Setup::read(launch.environment, &launch.arguments)?;
    let clouds = clouds::in_use(&setup.variables)?;
    if clouds.is_empty() {
        point_anthropic_at_proxy(launch, &setup)?;
    } else {
        point_clouds_at_proxy(launch, &setup, &clouds)?;
    }
    launch.set(proxy_marker::VARIABLE, launch.proxy);
    launch.set(NO_BACKGROUND_SESSIONS, "1");
    launch.exempt_loopback(&setup.variables);
    set_unless_given(launch, &setup, [HINT_HEADERS]);

    let settings = setup.layers.iter().map(|layer| layer.settings.clone()).collect();
    let compaction = Compaction::new(&setup.variables, &launch.arguments, settings);
    launch.compacts_at = Some(Arc::new(move |model, window| compaction.first_point(model, window)));

    let mut settings = settings_for_run(launch, &setup);
    let mut arguments = Vec::new();
    if let Some((program, rest)) = launch.take_recall_server() {
        let mut allowed = settings["permissions"]["allow"].as_array().cloned().unwrap_or_default();
        allowed.push(Value::from(RECALL_TOOL));
        set(&mut settings, &["permissions", "allow"], allowed.into());
        let servers = json!({"mcpServers": {"governor": {"command": program, "args": rest}}});
        // Without the `=`, the option would take the user's prompt as a second value.
        arguments.push(format!("--mcp-config={}", launch.write("claude-mcp.json", &servers)?));
    }
    arguments.push(format!("--settings={}", launch.write("claude-settings.json", &settings)?));
    options::remove(&mut launch.arguments, &["--settings"]);
    launch.prepend(arguments);
    launch.restore_in_shell("CLAUDE_ENV_FILE", "CLAUDECODE", &setup.variables)
}

fn point_anthropic_at_proxy(launch: &mut Launch<'_>, setup: &Setup) -> Result<(), Error> {
    if gateway(&setup.variables_at_start).is_none() {
        RulesCheck::new(&setup.variables_at_start, None).check_stored_rules()?;
    }
    crate::host::check_logins(&ClaudeCode, launch, &setup.variables_at_start);
    let url = launch.route("anthropic", setup.destination()?, Paths::Exact)?;
    launch.set(BASE_URL, url);
    if gateway(&setup.variables).is_none() {
        set_unless_given(launch, setup, FEATURES);
        launch.losses.push("Remote Control and `/background` are off behind the proxy.".into());
    } else {
        launch.small_losses.push(BACKGROUND_IS_OFF);
    }
    Ok(())
}

/// On a cloud, Claude Code fetches no rules from Anthropic, so there are none to check.
fn point_clouds_at_proxy(launch: &mut Launch<'_>, setup: &Setup, clouds: &[&Provider]) -> Result<(), Error> {
    const CERTIFICATE: &str = "CLAUDE_CODE_CLIENT_CERT";
    if setup.variables.variable(CERTIFICATE).is_some() {
        return Err(untested(format_args!("{CERTIFICATE} beside {}", clouds[0].switch)));
    }
    launch.small_losses.push(BACKGROUND_IS_OFF);
    clouds.iter().try_for_each(|cloud| cloud.point_at_proxy(launch, setup))
}

fn set_unless_given<const N: usize>(launch: &mut Launch<'_>, setup: &Setup, defaults: [(&str, &str); N]) {
    for (name, value) in defaults {
        if setup.variables.variable(name).is_none() {
            launch.set(name, value);
        }
    }
}

/// The user's own `--settings`, with what the run adds to them.
fn settings_for_run(launch: &Launch<'_>, setup: &Setup) -> Value {
    let own = setup.layers.iter().find(|layer| layer.source == Source::Flag);
    let mut settings = own.map_or_else(|| json!({}), |layer| layer.settings.clone());
    // The other variables stay in the real environment. So a script around the host that chooses another provider
    // overrules them, and its key does not come here.
    for (name, value) in launch.variables.iter().filter(|(name, _)| setup.has_in_settings(name)) {
        set(&mut settings, &["env", name], value.as_str().into());
    }
    if let Some(program) = &launch.program {
        let own_line = setup.layers.iter().find_map(|layer| layer.settings.get("statusLine"));
        settings["statusLine"] = status_line_beside(own_line.filter(|line| line.is_object()), program);
    }
    settings
}
