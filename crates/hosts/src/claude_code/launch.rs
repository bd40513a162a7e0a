//! Starting Claude Code behind the proxy.

use std::path::Path;

use serde_json::{Value, json};

use super::install::status_line_beside;
use super::settings::{MANAGED, files, from_flag};
use crate::environment::Error;
use crate::launch::{Launch, Upstream};
use crate::proxy_marker;
use crate::settings::{self, set};

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const RECALL_TOOL: &str = "mcp__governor__recall";

/// Says what each request is for. Claude Code leaves that out behind a base URL, unless it is asked.
const HINT_HEADERS: (&str, &str) = ("CLAUDE_CODE_GATEWAY_HINT_HEADERS", "1");
/// What else it turns off behind a base URL. A gateway of the user's may not support these, so there they stay off.
const FEATURES: [(&str, &str); 2] =
    [("ENABLE_TOOL_SEARCH", "true"), ("CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING", "1")];

pub(super) fn point_at_proxy(launch: &mut Launch<'_>) -> Result<(), Error> {
    let environment = launch.environment;
    if settings::read(Path::new(MANAGED)).is_ok_and(|managed| managed["env"][BASE_URL].is_string()) {
        return Err(Error::in_file(
            Path::new(MANAGED),
            format_args!("it sets {BASE_URL}, and no flag can overrule that"),
        ));
    }
    let mut own = from_flag(&launch.arguments, environment)?;
    let mut layers = vec![own.clone()];
    let sources = launch.option_values(&["--setting-sources"]).pop();
    for (file, source) in files(environment, &environment.folder).iter().zip(["local", "project", "user"]) {
        if sources.as_ref().is_none_or(|sources| sources.contains(source)) {
            layers.push(settings::read(file)?);
        }
    }
    // The `env` of its settings outranks the real environment.
    let variable = |name: &str| {
        let in_settings = layers.iter().find_map(|layer| layer["env"][name].as_str().map(str::to_owned));
        in_settings.filter(|value| !value.is_empty()).or_else(|| environment.variable(name))
    };

    let window = variable("CLAUDE_CODE_AUTO_COMPACT_WINDOW").and_then(|window| window.parse::<u64>().ok());
    // It keeps this much of that window free for the reply and for its summary.
    launch.compacts_at =
        window.map(|window| governor_core::Tokens(window.saturating_sub(33_000).max(window / 2)));
    let gateway = variable(BASE_URL).filter(|url| url.trim_end_matches('/') != Upstream::ANTHROPIC);
    let features = FEATURES.into_iter().filter(|_| gateway.is_none()).chain([HINT_HEADERS]);
    for (name, value) in features.filter(|(name, _)| variable(name).is_none()) {
        launch.set(name, value);
    }
    if gateway.is_none() {
        launch
            .notes
            .push("Claude Code turns Remote Control off behind any proxy, so it is off for this run.".into());
    }
    let url = launch.route("anthropic", gateway.as_deref().unwrap_or(Upstream::ANTHROPIC));
    launch.set(BASE_URL, &url);
    launch.set(proxy_marker::VARIABLE, launch.proxy);
    set(&mut own, &["env", BASE_URL], url.into());

    if let Some(program) = &launch.program {
        own["statusLine"] = status_line_beside(
            layers.iter().find_map(|layer| layer.get("statusLine")).filter(|line| line.is_object()),
            program,
        );
    }

    let mut arguments = Vec::new();
    if let Some((program, rest)) = launch.take_recall_server() {
        let mut allowed = own["permissions"]["allow"].as_array().cloned().unwrap_or_default();
        allowed.push(Value::from(RECALL_TOOL));
        set(&mut own, &["permissions", "allow"], allowed.into());
        let servers = json!({"mcpServers": {"governor": {"command": program, "args": rest}}});
        // Without the `=`, the option would take the user's prompt as a second value.
        arguments.push(format!("--mcp-config={}", launch.write("claude-mcp.json", &servers)?));
    }
    arguments.push(format!("--settings={}", launch.write("claude-settings.json", &own)?));
    launch.remove_option(&["--settings"], |_| true);
    launch.prepend(arguments);
    launch.restore_in_shell("CLAUDE_ENV_FILE", "CLAUDECODE", &[(BASE_URL, variable(BASE_URL))])
}
