//! Finds keys and passwords in text, and masks them in what is made to be shared.
//!
//! A mask is as long as its secret, and the same wherever that secret stands. So sizes, repeats and JSON stay as they
//! were. A long secret that was found once is also masked where no rule would find it: alone in a reply, cut off in a
//! label, or spread over the events of a stream.
//!
//! ```
//! let mut secrets = governor_secrets::Secrets::default();
//! assert_eq!(secrets.mask("DB_PASSWORD=correct-horse-9"), "DB_PASSWORD=*masked-1******");
//! assert_eq!(secrets.mask("It is correct-horse-9."), "It is *masked-1******.");
//! assert_eq!(secrets.masked(), 1);
//! ```

mod escapes;
mod rules;
mod stream;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use aho_corasick::AhoCorasick;

use self::escapes::{find_behind_colours, without_escapes};
pub use self::stream::streamed_text;

/// A secret of this many bytes is masked wherever they stand. A shorter one could be an ordinary word, so it is masked
/// only where a rule finds it.
const TELLING_BYTES: usize = 12;

/// The secrets that have been found so far.
#[derive(Debug, Default)]
pub struct Secrets {
    /// Each secret's number. One that spans lines, as a private key does, is here line by line.
    numbers: HashMap<Vec<u8>, usize>,
    /// The secrets that are masked wherever they stand.
    telling: Vec<Vec<u8>>,
    /// Finds their beginnings. It is built anew when there are more.
    finder: Option<AhoCorasick>,
    masked: BTreeSet<usize>,
}

impl Secrets {
    /// Looks for secrets in `text`, so that they are also masked in texts that come before it, or that quote it in part.
    pub fn learn(&mut self, text: &str) {
        self.find(text.as_bytes());
    }

    /// `text` with its secrets masked.
    pub fn mask<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        let mut bytes = Cow::Borrowed(text.as_bytes());
        let places: Vec<_> = stream::pieces(text.as_bytes()).flatten().collect();
        if !places.is_empty() {
            let mut joined = Cow::Owned(places.iter().map(|&at| bytes[at]).collect());
            self.mask_bytes(&mut joined);
            for (at, &byte) in places.into_iter().zip(joined.iter()) {
                bytes.to_mut()[at] = byte;
            }
        }
        self.mask_bytes(&mut bytes);
        match bytes {
            Cow::Borrowed(_) => text.into(),
            // A mask may end inside a character, whose other bytes then go too.
            Cow::Owned(bytes) => {
                let chunks = bytes.utf8_chunks();
                chunks.flat_map(|chunk| [chunk.valid(), &"***"[..chunk.invalid().len()]]).collect()
            }
        }
    }

    /// How many different secrets have been masked.
    pub fn masked(&self) -> usize {
        self.masked.len()
    }

    fn mask_bytes(&mut self, text: &mut Cow<'_, [u8]>) {
        let mut places: Vec<_> =
            self.find(text).into_iter().map(|place| (self.numbers[&text[place.clone()]], place)).collect();
        let beginnings = self.telling.iter().map(|secret| &secret[..TELLING_BYTES]);
        let finder =
            self.finder.get_or_insert_with(|| AhoCorasick::new(beginnings).expect("the patterns are short"));
        for found in finder.find_overlapping_iter(&**text) {
            let secret = &self.telling[found.pattern()];
            let length =
                secret.iter().zip(&text[found.start()..]).take_while(|(one, other)| one == other).count();
            // Keys of one kind begin alike, and so may ordinary words.
            let goes_on_otherwise = text.get(found.start() + length).is_some_and(u8::is_ascii_alphanumeric);
            if length == secret.len() || !goes_on_otherwise {
                places.push((self.numbers[secret], found.start()..found.start() + length));
            }
        }
        // The longest is written last, so that it decides where secrets overlap.
        places.sort_by_key(|(number, place)| (place.len(), *number));
        let mut covered = HashMap::new();
        for (number, place) in places {
            let mask = format!("*masked-{number}").into_bytes();
            let mask = if mask.len() <= place.len() { mask } else { format!("*{number}").into_bytes() };
            covered.insert(place.start, number);
            for (byte, masked) in
                text.to_mut()[place].iter_mut().zip(mask.into_iter().chain(std::iter::repeat(b'*')))
            {
                *byte = masked;
            }
        }
        self.masked.extend(covered.into_values());
    }

    /// The places where the rules find secrets. Each of those is remembered.
    fn find(&mut self, text: &[u8]) -> Vec<Range<usize>> {
        let plain = without_escapes(text);
        let mut places = Vec::new();
        for found in rules::find(&plain).into_iter().chain(find_behind_colours(text)) {
            let parts = parts_of(&plain, found);
            let known = parts.iter().find_map(|part| self.numbers.get(&text[part.clone()]).copied());
            let number = known.unwrap_or(self.numbers.len() + 1);
            for part in parts {
                let secret = &text[part.clone()];
                if !self.numbers.contains_key(secret) {
                    self.numbers.insert(secret.to_vec(), number);
                    if secret.len() >= TELLING_BYTES && secret.iter().any(u8::is_ascii_digit) {
                        self.telling.push(secret.to_vec());
                        self.finder = None;
                    }
                }
                places.push(part);
            }
        }
        places
    }
}

/// The parts of a match that are masked. White space and quotes stay, and so do the short words between them, which
/// are line numbers and the like.
fn parts_of(text: &[u8], found: Range<usize>) -> Vec<Range<usize>> {
    const SHORTEST_PART: usize = 8;
    let is_one_word = !text[found.clone()].trim_ascii().iter().any(u8::is_ascii_whitespace);
    let is_gap = |byte: &u8| byte.is_ascii_whitespace() || *byte == b'"' || !(is_one_word || byte.is_ascii());
    let mut parts = Vec::new();
    let mut start = found.start;
    for part in text[found].split(is_gap) {
        let is_secret = part.len() >= if is_one_word { 1 } else { SHORTEST_PART };
        let is_frame = part.starts_with(b"-----") || part.ends_with(b"-----");
        // A mask begins with a star, and is not masked again.
        if is_secret && !is_frame && !part.starts_with(b"*") {
            parts.push(start..start + part.len());
        }
        start += part.len() + 1;
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Made-up keys are put together here, so that no scanner takes this file for a leak.
    fn key(prefix: &str, length: usize) -> String {
        prefix.chars().chain("Zq8Lm3Xv7Tb2Kd9Rw4Hn6Yc1Fj5Gp0Us".chars().cycle().take(length)).collect()
    }

    #[test]
    fn each_kind_of_secret_is_masked_also_inside_json() {
        let cases = [
            ("PAYMENT_KEY=@\n", key("sk_live_", 32)),
            ("token: @", key("ghp_", 36)),
            ("Use @ for this.", key("sk-ant-oat01-", 80)),
            ("postgres://shop:@@db.example/shop", "hunter2".into()),
            ("export DB_PASSWORD='@'", "tr0ub&dor".into()),
            (r#"{"password": "@"}"#, "swordfish".into()),
            ("Authorization: Bearer @\r\n", key("", 30)),
            (r#"{"device_id":"@","session_id":"x"}"#, "3fa9c1d07be24a58".repeat(4)),
            ("-----BEGIN RSA PRIVATE KEY-----\n     2\t@\n-----END RSA PRIVATE KEY-----", key("MIIE", 70)),
        ];
        for (frame, secret) in cases {
            let text = frame.replacen('@', &secret, 1);
            for text in [format!("{:?}", format!("{text:?}")), format!("{text:?}"), text] {
                let mut secrets = Secrets::default();
                let masked = secrets.mask(&text);
                let at = text.find(&secret).unwrap();
                assert!(masked[at..].starts_with('*') && !masked.contains(&secret[2..]), "{masked}");
                assert_eq!(masked.replace(&masked[at..at + secret.len()], &secret), text);
                assert_eq!(secrets.masked(), 1, "{masked}");
                assert_eq!(Secrets::default().mask(&masked), masked);
            }
        }
    }

    #[test]
    fn a_secret_is_masked_in_each_of_its_ordinary_places() {
        let password = "Tr0ub4dor9x";
        let line = key("", 64);
        let passwords = [
            "docker login -u ada --password @",
            "tool --db-password=@ --verbose",
            "mysql -u root -p@ shop",
            "sshpass -p '@' ssh depot",
            "redis-cli -h depot -a @ ping",
            "curl -u ada:@ https://depot.example",
            "<password>@</password>",
            r#"os.environ["DB_PASSWORD"] = "@""#,
            r#"const password: string = "@";"#,
            r#"get(url, auth=("ada", "@"))"#,
            "aws configure set aws_secret_access_key @",
            "set -x API_TOKEN @",
            "ENV DB_PASSWORD @",
            "keytool -storepass @",
            "requirepass @",
            "db.example:5432:shop:ada:@\n",
            "+password:\n+  @\n",
            "**Password:** `@`",
            "| password | @ |",
            r#"<add key="DbPassword" value="@"/>"#,
            "- name: DB_PASSWORD\n  value: @\n",
            "machine x.example login ada password @\n",
            "machine x.example\n  login ada\n  password @\n",
            "password:\n  @\n",
            "     3\tpassword: >-\n     4\t  @\n",
            "Server=db;Uid=ada;Pwd=@;",
            "CREATE USER ada IDENTIFIED BY '@';",
            "\u{1b}[01;31m\u{1b}[KDB_PASSWORD\u{1b}[m\u{1b}[K=@\n",
            "\u{1b}[34m\"password\"\u{1b}[0m: \u{1b}[32m\"@\"\u{1b}[0m",
        ];
        let long = [
            "Cookie: theme=dark; session=@",
            "< Set-Cookie: sid=@; Path=/; HttpOnly",
            "bedrock-api-key-@",
            r#"{"auths": {"depot.example": {"auth": "@"}}}"#,
            "https://depot.example/a.zip?sv=1&sig=@",
            "-----BEGIN RSA PRIVATE KEY-----\n@\n",
            "     1→-----BEGIN OPENSSH PRIVATE KEY-----\n     2→@\n",
            "@\nZq8L=\n-----END RSA PRIVATE KEY-----\n",
        ];
        let cases =
            passwords.map(|frame| (frame, password)).into_iter().chain(long.map(|frame| (frame, &*line)));
        for (frame, secret) in cases.chain([("db:\n  password: @\n", "swordfish")]) {
            let text = frame.replacen('@', secret, 1);
            for text in [format!("{text:?}").replace("\\u{1b}", "\\u001b"), text] {
                let masked = Secrets::default().mask(&text).into_owned();
                assert!(!masked.contains(&secret[2..]) && masked.len() == text.len(), "{masked}");
            }
        }
    }

    #[test]
    fn a_known_secret_is_masked_when_it_is_cut_off_or_streamed() {
        let secret = key("", 40);
        let mut secrets = Secrets::default();
        secrets.learn(&format!("API_KEY={secret}"));
        assert_eq!(secrets.mask(&format!("echo {}…", &secret[..14])), "echo *masked-1*****…");
        let event =
            |piece: &[u8]| format!("data: {{\"delta\":{{\"text\":\"{}\"}}}}\n\n", piece.escape_ascii());
        let stream = |text: &str| text.as_bytes().chunks(5).map(event).collect::<String>();
        assert_eq!(secrets.mask(&stream(&secret)), stream(&format!("{:*<40}", "*masked-1")));
    }

    #[test]
    fn ordinary_code_stays() {
        let code = "let password: String = read_password(input);\nMAX_TOKENS=4096\nAPI_KEY=$API_KEY\n\
                    const TOKEN = process.env.TOKEN;\n  --password PASSWORD\nif not password:\n    return\npassword = user.password\n\
                    Enter your login and password here\ndocker run -p 8080:80 depot\nmysql -u root -p shop\nhttp://localhost:8080/a@b \"password\": true\n\
                    {\"prompt_cache_key\":\"019ddeed-72de-7371-bf67-ac505f4386ba\"}";
        assert_eq!(Secrets::default().mask(code), code);
    }
}
