//! Any other program. The providers' SDKs take their base URLs from the environment.

use std::ffi::OsString;
use std::path::Path;

use governor_http::AUTHORITY_VARIABLES;

use crate::advice::Remedy;
use crate::environment::{Environment, Error};
use crate::host::{Host, Profile};
use crate::launch::aws::{self, AwsService};
use crate::launch::cloud::Servers;
use crate::launch::network::is_network_variable;
use crate::launch::{Destination, Launch, Upstream, env_file};
use crate::{HOSTS, proxy_marker};

/// One provider's SDKs.
struct Provider {
    /// The name of its upstream.
    name: &'static str,
    usual_url: &'static str,
    /// The variables with a base URL. Some libraries still read an older name, which comes second.
    url_variables: &'static [&'static str],
    /// With one of these, some SDKs call a cloud in its place, and may take the base URL for the cloud's.
    cloud_variables: &'static [&'static str],
}

const PROVIDERS: [Provider; 3] = [
    Provider {
        name: "anthropic",
        usual_url: Upstream::ANTHROPIC,
        url_variables: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"],
        cloud_variables: &["ANTHROPIC_PROFILE"],
    },
    Provider {
        name: "openai",
        usual_url: Upstream::OPENAI,
        url_variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        cloud_variables: &["AZURE_OPENAI_ENDPOINT", "OPENAI_API_TYPE", "OPENAI_API_VERSION"],
    },
    Provider {
        name: "gemini",
        usual_url: Upstream::GEMINI,
        url_variables: &["GOOGLE_GEMINI_BASE_URL"],
        cloud_variables: &["GOOGLE_GENAI_USE_VERTEXAI"],
    },
];

/// Programs that only start the one that their arguments name.
const STARTERS: [&str; 16] = [
    "asdf", "bunx", "direnv", "doppler", "dotenv", "env", "mise", "nice", "nohup", "npm", "npx", "op",
    "pnpm", "time", "timeout", "yarn",
];

pub(crate) struct Sdk;

impl Host for Sdk {
    fn profile(&self) -> &'static Profile {
        &Profile { name: "proxy", ..Profile::PLAIN }
    }

    fn advise(&self, remedy: Remedy<'_>, _environment: &Environment) -> Option<String> {
        match remedy {
            Remedy::TurnCachingOn => {
                Some(r#"Pass `cache_control={"type": "ephemeral"}` with each request"#.into())
            }
            Remedy::UseLongCache => {
                Some(r#"Pass `cache_control={"type": "ephemeral", "ttl": "1h"}` with each request"#.into())
            }
            Remedy::DisableServer(server) => {
                Some(format!("Leave the tools whose names begin with `mcp__{server}` out of `tools`"))
            }
            // Without a way to recall, the proxy lets nothing leave the context.
            Remedy::Govern => Some("Use the proxy with a recall tool, such as `governor mcp`".into()),
            _ => None,
        }
    }

    fn launch(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        if let Some(host) = host_behind_starter(launch) {
            return Err(Error(format!(
                "`{}` starts {host}, whose set-up the governor then cannot read. Give `{host}` itself as the command",
                launch.command.display()
            )));
        }
        let mut problems = Vec::new();
        for provider in &PROVIDERS {
            if let Err(problem) = provider.route(launch) {
                launch.pass_over(provider.name, &problem);
                problems.push(problem);
            }
        }
        if launch.upstreams.is_empty() {
            return Err(problems.swap_remove(0));
        }
        if (aws::has_credentials(launch.environment) || launch.is_replay)
            && let Err(problem) = route_bedrock(launch)
        {
            launch.pass_over("bedrock", &problem);
        }
        launch.set(proxy_marker::VARIABLE, launch.proxy);
        launch.exempt_loopback(launch.environment);
        // The program may start a coding agent, which then takes these base URLs too.
        for host in HOSTS {
            crate::host::check_logins(host, launch, launch.environment);
        }
        Ok(())
    }
}

/// A program can choose its region in its code, and only its signature shows which.
fn route_bedrock(launch: &mut Launch<'_>) -> Result<(), Error> {
    const URL_VARIABLE: &str = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME";
    let variables = launch.environment;
    check_env_files(variables, aws::chooses_server_or_identity)?;
    check_aws_login(variables)?;
    let service = AwsService {
        servers: Servers::Bedrock(""),
        agent: governor_aws::Agent::Unknown,
        own_url: variables.variable(URL_VARIABLE),
        region: None,
        variables,
        authority_variables: &AUTHORITY_VARIABLES,
    };
    let (url, _) = service.route_signed(launch, "bedrock")?;
    launch.set(URL_VARIABLE, url);
    aws::prepare_replay(launch);
    Ok(())
}

/// Fails if the proxy could not sign as the program does.
fn check_aws_login(variables: &Environment) -> Result<(), Error> {
    if variables.variable(aws::TOKEN_VARIABLE).is_some() {
        return Err(Error(format!("boto3 does not send {} to a local address", aws::TOKEN_VARIABLE)));
    }
    let profiles = aws::profiles(variables)?;
    if profiles.chosen_setting("mfa_serial").is_some() {
        return Err(Error("its profile for AWS asks for a code from a second factor".into()));
    }
    match profiles.lookalike() {
        Some(other) => Err(Error(format!(
            "the profile `{other}` has another role in the same account, and their keys cannot be told apart. \
             Give the program an AWS_CONFIG_FILE with only its own profile"
        ))),
        None => Ok(()),
    }
}

/// The coding agent that a command such as `npx` starts.
fn host_behind_starter(launch: &Launch<'_>) -> Option<&'static str> {
    let command = Path::new(&launch.command).file_name()?.to_str()?;
    if !STARTERS.contains(&command) {
        return None;
    }
    let names = |argument: &OsString, program: &str| {
        // A package is named as in `@google/gemini-cli@latest`.
        let name = argument.to_str().unwrap_or_default().rsplit('/').next().unwrap_or_default();
        let ending = name.split('@').next().unwrap_or_default().strip_prefix(program);
        matches!(ending, Some("" | "-ai" | "-cli" | "-code"))
    };
    let mut programs = crate::profiles().filter(|host| host.uses_proxy).map(|host| host.program);
    programs.find(|program| launch.arguments.iter().any(|argument| names(argument, program)))
}

impl Provider {
    fn route(&self, launch: &mut Launch<'_>) -> Result<(), Error> {
        let environment = launch.environment;
        check_env_files(environment, |name| {
            self.url_variables.contains(&name) || self.cloud_variables.contains(&name)
        })?;
        for host in HOSTS {
            host.check_indirect_start(environment, self.url_variables[0])?;
        }
        if let Some(name) = self.cloud_variables.iter().find(|name| environment.is_on(name)) {
            return Err(Error(format!("{name} is set")));
        }
        let mut given = self.url_variables.iter().filter_map(|name| environment.variable(name));
        let own_url = given.next();
        if given.any(|other| Some(other) != own_url) {
            return Err(Error(format!("{} differ", self.url_variables.join(" and "))));
        }
        let url = own_url.as_deref().unwrap_or(self.usual_url);
        let is_usual = url.trim_end_matches('/') == self.usual_url;
        let paths = if is_usual { Upstream::new(self.name, url).paths } else { crate::Paths::Exact };
        let proxy_url =
            launch.route(self.name, Destination::find(url, environment, &AUTHORITY_VARIABLES)?, paths)?;
        for (position, name) in self.url_variables.iter().enumerate() {
            if position == 0 || environment.variable(name).is_some() {
                launch.set(name, &proxy_url);
            }
        }
        Ok(())
    }
}

/// A program that loads a `.env` file keeps the variables that it has. The proxy's URL would then hide the file's, and
/// the file's key would go to another provider.
fn check_env_files(environment: &Environment, chooses_provider: impl Fn(&str) -> bool) -> Result<(), Error> {
    let is_hidden = |name: &str| {
        (chooses_provider(name) || is_network_variable(name)) && environment.variable(name).is_none()
    };
    for folder in environment.folder.ancestors() {
        for file in [".env", ".env.local"].map(|name| folder.join(name)) {
            if let Some(name) = env_file::read(&file, is_hidden)?.keys().next() {
                return Err(Error(format!("{} gives {name}, so export that first", file.display())));
            }
        }
    }
    Ok(())
}
