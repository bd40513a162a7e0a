//! The least HTTP that a client and an upstream need, so that a measurement is nearly all the proxy's own time.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use memchr::memmem;
use serde_json::json;

/// Reads a message's head, and returns its first line and its length if it states one.
fn read_head(stream: &mut impl BufRead) -> Option<(String, Option<usize>)> {
    let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let lengths =
        lines.filter_map(|line| line.to_ascii_lowercase().strip_prefix("content-length: ")?.parse().ok());
    Some((first, lengths.last()))
}

/// Starts an upstream that answers the request of step N with a call `call-N`, and returns its port.
pub(crate) fn start_upstream() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| drop(thread::spawn(|| serve(stream))))
    });
    port
}

fn serve(stream: TcpStream) {
    stream.set_nodelay(true).unwrap();
    let mut stream = BufReader::new(stream);
    let mut body = Vec::new();
    while let Some((_, length)) = read_head(&mut stream) {
        body.resize(length.unwrap_or(0), 0);
        stream.read_exact(&mut body).unwrap();
        let digits = memmem::rfind(&body, b"call-").map_or(&[][..], |at| &body[at + 5..]);
        let last = digits
            .iter()
            .take_while(|digit| digit.is_ascii_digit())
            .fold(0, |n, digit| n * 10 + usize::from(digit - b'0'));
        let reply = reply(last + 1, body.len() / 4);
        let head = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {}\r\n\r\n",
            reply.len()
        );
        stream.get_mut().write_all((head + &reply).as_bytes()).unwrap();
    }
}

fn reply(step: usize, tokens: usize) -> String {
    let usage = json!({"input_tokens": 0, "cache_read_input_tokens": tokens, "output_tokens": 20});
    let message = json!({"id": format!("msg-{step}"), "type": "message", "role": "assistant", "model": "made-up", "content": [], "usage": usage});
    let call = json!({"type": "tool_use", "id": format!("call-{step}"), "name": "read", "input": {}});
    let delta = json!({"type": "input_json_delta", "partial_json": json!({"path": format!("{step}.rs")}).to_string()});
    let events = [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": call}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
        .collect()
}

/// One connection, kept alive.
pub(crate) struct Client {
    stream: BufReader<TcpStream>,
    head: String,
}

impl Client {
    /// Waits for the server to listen.
    pub(crate) fn connect(port: u16, prefix: &str, session: &str) -> Self {
        let attempt = |_| {
            TcpStream::connect(("127.0.0.1", port))
                .inspect_err(|_| thread::sleep(Duration::from_millis(100)))
                .ok()
        };
        let stream = (0..1200).find_map(attempt).expect("the server did not start");
        stream.set_nodelay(true).unwrap();
        let head = format!(
            "POST {prefix}/v1/messages HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\ncontent-type: application/json\r\n\
             x-api-key: sk-made-up\r\nx-governor-session: {session}\r\n"
        );
        Self { stream: BufReader::new(stream), head }
    }

    /// The time until the first byte of the reply's body, and until its last.
    pub(crate) fn post(&mut self, body: &str) -> [Duration; 2] {
        let request = format!("{}content-length: {}\r\n\r\n{body}", self.head, body.len());
        let began = Instant::now();
        self.stream.get_mut().write_all(request.as_bytes()).unwrap();
        let (status, length) = read_head(&mut self.stream).expect("no reply came");
        self.stream.fill_buf().unwrap();
        let first_byte = began.elapsed();
        let mut reply = Vec::new();
        match length {
            Some(length) => _ = (&mut self.stream).take(length as u64).read_to_end(&mut reply).unwrap(),
            None => {
                while !reply.ends_with(b"\r\n0\r\n\r\n")
                    && self.stream.read_until(b'\n', &mut reply).unwrap() > 0
                {}
            }
        }
        let whole = began.elapsed();
        assert!(
            status.contains(" 200") && memmem::find(&reply, b"message_stop").is_some(),
            "{status}: {}",
            reply.escape_ascii()
        );
        [first_byte, whole]
    }
}
