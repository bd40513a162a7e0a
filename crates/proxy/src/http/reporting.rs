//! Telling a host the size of its own history, in the one figure of a reply by which it decides to compact.

use bytes::Bytes;
use governor_apis::Api;
use governor_core::Tokens;

/// Passes a stream of events on line by line, with that figure changed.
pub(crate) struct SizeReport {
    api: &'static dyn Api,
    size: Tokens,
    unfinished_line: Vec<u8>,
}

impl SizeReport {
    pub(crate) fn new(api: &'static dyn Api, size: Tokens) -> Self {
        Self { api, size, unfinished_line: Vec::new() }
    }

    /// The lines that `data` completes.
    pub(crate) fn pass_on(&mut self, data: &[u8]) -> Bytes {
        let Some(last_end) = data.iter().rposition(|byte| *byte == b'\n') else {
            self.unfinished_line.extend(data);
            return Bytes::new();
        };
        let mut lines = std::mem::replace(&mut self.unfinished_line, data[last_end + 1..].to_vec());
        lines.extend(&data[..=last_end]);
        let mut passed = Vec::new();
        for line in lines.split_inclusive(|byte| *byte == b'\n') {
            passed.extend(self.changed(line).as_ref().map_or(line, String::as_bytes));
        }
        passed.into()
    }

    /// What is left when the stream has ended in the middle of a line.
    pub(crate) fn finish(self) -> Bytes {
        self.changed(&self.unfinished_line).map_or(self.unfinished_line, String::into_bytes).into()
    }

    fn changed(&self, line: &[u8]) -> Option<String> {
        let line = str::from_utf8(line).ok()?;
        let event = line.strip_prefix("data:")?.trim();
        Some(line.replacen(event, &self.api.with_context_size(event, self.size)?, 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_total_changes_wherever_the_stream_is_cut() {
        let stream = |total: u32| {
            format!(
                "event: a\r\ndata: {{\"type\":\"delta\",\"total_tokens\":1}}\r\n\r\n\
                 data: {{\"type\":\"response.completed\",\"response\":{{\"usage\":{{\"input_tokens\":7,\"total_tokens\":{total}}}}}}}"
            )
        };
        let (api, _) = governor_apis::api_for_path("/v1/responses").unwrap();
        for chunk_bytes in [1, 7, 500] {
            let mut report = SizeReport::new(api, Tokens(250_000));
            let mut passed: Vec<u8> =
                stream(9).as_bytes().chunks(chunk_bytes).flat_map(|chunk| report.pass_on(chunk)).collect();
            passed.extend(report.finish());
            assert_eq!(String::from_utf8(passed).unwrap(), stream(250_000));
        }
    }
}
