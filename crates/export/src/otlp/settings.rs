//! Where and how to send, from the flags and OpenTelemetry's standard variables.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::Error;

const TRACES_PATH: &str = "/v1/traces";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// How to reach a collector.
pub struct Settings {
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) is_json: bool,
    pub(super) is_gzip: bool,
    pub(super) timeout: Duration,
    pub(super) certificate: Option<PathBuf>,
    /// The client's own certificate and key.
    pub(super) identity: Option<[PathBuf; 2]>,
    pub(super) resource: BTreeMap<String, String>,
}

impl Settings {
    /// `endpoint` is the flag, which goes before the variables. `variable` looks one up.
    pub fn new(endpoint: Option<&str>, variable: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        // Each variable has a form for traces alone, which wins.
        let setting = |suffix: &str| {
            let names =
                ["OTEL_EXPORTER_OTLP_TRACES_", "OTEL_EXPORTER_OTLP_"].map(|start| format!("{start}{suffix}"));
            names
                .into_iter()
                .find_map(|name| Some(Setting { value: variable(&name)?.trim().to_owned(), name }))
        };
        let flag =
            endpoint.map(|value| Setting { name: "--endpoint".to_owned(), value: value.trim().to_owned() });
        let endpoint = flag.or_else(|| setting("ENDPOINT")).ok_or_else(|| {
            Error::Setting("name the collector with --endpoint or OTEL_EXPORTER_OTLP_ENDPOINT".to_owned())
        })?;
        let choice = |suffix, choices| setting(suffix).map_or(Ok(false), |it| it.is_second_of(choices));
        let identity = match ["CLIENT_CERTIFICATE", "CLIENT_KEY"].map(setting) {
            [Some(certificate), Some(key)] => Some([certificate.value.into(), key.value.into()]),
            [Some(alone), None] | [None, Some(alone)] => {
                return Err(alone.error("a client's certificate and its key must both be given"));
            }
            [None, None] => None,
        };

        let mut resource = BTreeMap::from([("service.name".to_owned(), "governor".to_owned())]);
        let name = "OTEL_RESOURCE_ATTRIBUTES".to_owned();
        resource.extend(Setting { value: variable(&name).unwrap_or_default(), name }.pairs()?);
        resource.extend(variable("OTEL_SERVICE_NAME").map(|name| ("service.name".to_owned(), name)));
        Ok(Self {
            url: endpoint.url()?,
            headers: setting("HEADERS").map_or_else(|| Ok(HeaderMap::new()), |it| it.headers())?,
            is_json: choice("PROTOCOL", ["http/protobuf", "http/json"])?,
            is_gzip: choice("COMPRESSION", ["none", "gzip"])?,
            timeout: setting("TIMEOUT").map_or(Ok(DEFAULT_TIMEOUT), |it| it.timeout())?,
            certificate: setting("CERTIFICATE").map(|it| it.value.into()),
            identity,
            resource,
        })
    }

    /// The URL without the parts that can hold a credential.
    pub fn destination(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }
}

struct Setting {
    name: String,
    value: String,
}

impl Setting {
    /// The message never repeats the value, which may be a credential.
    fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::Setting(format!("{}: {problem}", self.name))
    }

    fn url(&self) -> Result<Url, Error> {
        let url = Url::parse(&self.value).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| self.error("give a URL such as http://localhost:4318"))?;
        let path = url.path().trim_end_matches('/');
        // The variable for traces holds the whole URL, and the others a base.
        if !self.name.contains("_TRACES_") {
            url.set_path(&format!("{}{TRACES_PATH}", path.trim_end_matches(TRACES_PATH)));
        }
        Ok(url)
    }

    fn is_second_of(&self, choices: [&str; 2]) -> Result<bool, Error> {
        let hint =
            if self.value.eq_ignore_ascii_case("grpc") { "; collectors take HTTP on port 4318" } else { "" };
        match choices.iter().position(|choice| choice.eq_ignore_ascii_case(&self.value)) {
            Some(position) => Ok(position == 1),
            None => Err(self.error(format_args!("only {} are supported{hint}", choices.join(" and ")))),
        }
    }

    fn timeout(&self) -> Result<Duration, Error> {
        match self.value.parse() {
            // Zero means no limit.
            Ok(0) => Ok(Duration::from_secs(u32::MAX.into())),
            Ok(milliseconds) => Ok(Duration::from_millis(u32::into(milliseconds))),
            Err(_) => Err(self.error("give a number of milliseconds")),
        }
    }

    fn pairs(&self) -> Result<Vec<(String, String)>, Error> {
        let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
        let pairs = self.value.split(',').filter(|pair| !pair.trim().is_empty());
        pairs
            .map(|pair| pair.split_once('=').map(|(name, value)| (decode(name), decode(value))))
            .collect::<Option<_>>()
            .ok_or_else(|| self.error("write it as name=value,name=value"))
    }

    fn headers(&self) -> Result<HeaderMap, Error> {
        let header = |(name, value): (String, String)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let headers = self.pairs()?.into_iter().map(header).collect::<Option<_>>();
        headers.ok_or_else(|| self.error("one of the headers has a character that HTTP does not allow"))
    }
}
