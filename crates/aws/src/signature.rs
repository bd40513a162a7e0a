//! Reading, checking and making signatures of version 4.

use std::time::SystemTime;

use aws_sigv4::http_request::{
    PayloadChecksumKind, SignableBody, SignableRequest, SigningInstructions, SigningSettings, sign,
};
use aws_sigv4::sign::v4;
use chrono::NaiveDateTime;
use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;

use crate::Error;
use crate::credentials::Credentials;

pub(crate) const DATE: &str = "x-amz-date";
pub(crate) const SESSION_TOKEN: &str = "x-amz-security-token";
pub(crate) const BODY_HASH: &str = "x-amz-content-sha256";

/// The signature in a request's `Authorization` header.
pub struct Signature<'a> {
    /// The id of the key.
    pub key_id: &'a str,
    /// The region that it is for.
    pub region: &'a str,
    pub(crate) service: &'a str,
    signed_headers: &'a str,
    /// The signature itself.
    pub value: &'a str,
}

/// What a signature covers.
pub(crate) struct Message<'a> {
    pub method: &'a str,
    pub url: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
}

/// Who signs, and for what.
pub(crate) struct Scope<'a> {
    pub credentials: &'a Credentials,
    pub region: &'a str,
    pub service: &'a str,
}

impl<'a> Signature<'a> {
    /// The signature of a request with these headers, if it has one.
    pub fn of(headers: &'a HeaderMap) -> Option<Self> {
        let fields = headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("AWS4-HMAC-SHA256 ")?;
        let field = |name| fields.split(',').find_map(|field| field.trim().strip_prefix(name));
        let scope: Vec<_> = field("Credential=")?.split('/').collect();
        let [key_id, _day, region, service, _] = scope[..] else { return None };
        Some(Self {
            key_id,
            region,
            service,
            signed_headers: field("SignedHeaders=")?,
            value: field("Signature=")?,
        })
    }

    /// Whether it was made for this message with these credentials.
    pub(crate) fn is_valid(&self, message: &Message<'_>, credentials: &Credentials) -> bool {
        let date = message.headers.get(DATE).and_then(|date| date.to_str().ok()).unwrap_or_default();
        let Ok(time) = NaiveDateTime::parse_from_str(date, "%Y%m%dT%H%M%SZ") else { return false };
        let scope = Scope { credentials, region: self.region, service: self.service };
        let is_signed = |name: &str| self.signed_headers.split(';').any(|signed| signed == name);
        let made = scope.sign(message, time.and_utc().into(), is_signed, false);
        made.is_ok_and(|(_, value)| value == self.value)
    }
}

impl Scope<'_> {
    /// The headers to add, and the signature in them.
    pub(crate) fn sign(
        &self,
        message: &Message<'_>,
        time: SystemTime,
        is_signed: impl Fn(&str) -> bool,
        adds_body_hash: bool,
    ) -> Result<(SigningInstructions, String), Error> {
        let Credentials { key_id, secret, session_token, .. } = self.credentials;
        let identity =
            aws_credential_types::Credentials::new(key_id, secret, session_token.clone(), None, "governor")
                .into();
        let mut settings = SigningSettings::default();
        settings.excluded_headers = None;
        if adds_body_hash {
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        }
        let parameters = v4::SigningParams::builder()
            .identity(&identity)
            .region(self.region)
            .name(self.service)
            .time(time)
            .settings(settings)
            .build();
        let headers = message.headers.iter().filter(|(name, _)| is_signed(name.as_str()));
        let headers =
            headers.filter_map(|(name, value)| Some((name.as_str(), str::from_utf8(value.as_bytes()).ok()?)));
        let request =
            SignableRequest::new(message.method, message.url, headers, SignableBody::Bytes(message.body));
        let signed = request
            .ok()
            .zip(parameters.ok())
            .and_then(|(request, parameters)| sign(request, &parameters.into()).ok());
        signed
            .map(|signed| signed.into_parts())
            .ok_or_else(|| Error("its address or its headers are not valid".into()))
    }
}
