//! The paths of Bedrock and Vertex AI, which name the model.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// What AWS's SDKs encode in a part of a path.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A path that calls one model.
pub(crate) struct CloudPath<'a> {
    before: &'a str,
    /// As it is spelled in the path.
    id: &'a str,
    /// What the model is to do, with the `/` or the `:` before it.
    pub action: &'a str,
}

impl<'a> CloudPath<'a> {
    /// Reads a path such as `/model/ID/converse`.
    pub(crate) fn of_bedrock(path: &'a str) -> Option<Self> {
        Self::read(path, "/model/", '/')
    }

    /// Reads a path such as `/publishers/anthropic/models/ID:rawPredict`.
    pub(crate) fn of_vertex(path: &'a str) -> Option<Self> {
        Self::read(path, "/publishers/anthropic/models/", ':')
    }

    /// Reads a path of either cloud.
    pub(crate) fn of(path: &'a str) -> Option<Self> {
        Self::of_bedrock(path).or_else(|| Self::of_vertex(path))
    }

    fn read(path: &'a str, before_id: &str, separator: char) -> Option<Self> {
        let path = path.split('?').next()?;
        let (before, rest) = path.split_at(path.rfind(before_id)? + before_id.len());
        let (id, action) = rest.split_at(rest.rfind(separator)?);
        Some(Self { before, id, action })
    }

    /// The model's name. Of an ARN that ends with one, the account before it is left out.
    pub(crate) fn model(&self) -> String {
        let id = percent_decode_str(self.id).decode_utf8_lossy();
        match id.rsplit_once('/') {
            Some((_, name)) if name.contains('.') => name.to_owned(),
            _ => id.into_owned(),
        }
    }

    /// The same path for another model.
    pub(crate) fn with_model(&self, model: &str) -> String {
        let is_bedrock = self.action.starts_with('/');
        let id = if is_bedrock { utf8_percent_encode(model, RESERVED).to_string() } else { model.to_owned() };
        [self.before, &id, self.action].concat()
    }
}

/// Whether a name stands for a model without saying which, as that of a company's own inference profile does.
pub fn hides_model(name: &str) -> bool {
    name.starts_with("arn:")
}

/// Whether a name is Bedrock's for a model. It says whether the price is the global or a region's, which the name in a
/// reply does not.
pub(crate) fn is_bedrock_name(name: &str) -> bool {
    name.split('.').rev().skip(1).any(|part| ["anthropic", "openai"].contains(&part))
}

/// Whether Vertex AI must serve a call of Claude in one region, which costs more.
pub fn is_regional(path: &str) -> bool {
    CloudPath::of_vertex(path).is_some_and(|path| !path.before.contains("/locations/global/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_is_read_from_a_path_however_that_spells_it() {
        let arn = "arn:aws:bedrock:us-east-1:123456789012";
        let own_profile = format!("{arn}:application-inference-profile/abc");
        for (path, model) in [
            ("/model/us.amazon.nova-lite-v1%3A0/converse", "us.amazon.nova-lite-v1:0"),
            (
                &format!("/up/model/{arn}:inference-profile%2Feu.anthropic.claude-x/invoke"),
                "eu.anthropic.claude-x",
            ),
            (&format!("/model/{own_profile}/invoke"), &own_profile),
            ("/v1/publishers/anthropic/models/claude-x@20250929:rawPredict?beta=true", "claude-x@20250929"),
        ] {
            assert_eq!(CloudPath::of(path).unwrap().model(), model);
        }
        assert_eq!(
            CloudPath::of("/model/a/invoke").unwrap().with_model("b.c-v1:0"),
            "/model/b.c-v1%3A0/invoke"
        );
    }
}
