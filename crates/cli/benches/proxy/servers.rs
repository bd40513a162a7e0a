//! The servers that are compared.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Stdio};

use serde_json::json;

use crate::commands::{bare_command, governor_command};

/// A server that is asked to end when it is dropped.
pub(crate) struct Server {
    pub(crate) child: Child,
    pub(crate) port: u16,
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.child),
            rustix::process::Signal::TERM,
        );
        _ = self.child.wait();
    }
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub(crate) fn governor(folder: &Path, journal: &str, upstream: u16) -> Server {
    let upstream = format!("up=http://127.0.0.1:{upstream}");
    let arguments = ["proxy", "--port", "0", "--json", "--journal", journal, "--upstream", &upstream];
    let mut child = governor_command(folder).args(arguments).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    Server { child, port: line.trim_end_matches(['"', '}']).rsplit(':').next().unwrap().parse().unwrap() }
}

/// It holds a request in memory, keeps its connections alive and passes a reply on at once: its quickest set-up.
pub(crate) fn nginx(folder: &Path, upstream: u16) -> Server {
    let port = free_port();
    let place = folder.display();
    let paths: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {place}/{kind};"))
        .concat();
    let configuration = format!(
        "daemon off; master_process off; pid {place}/nginx.pid; events {{}} http {{ access_log off; {paths}
         client_max_body_size 64m; client_body_buffer_size 4m; upstream up {{ server 127.0.0.1:{upstream}; keepalive 4; }}
         server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://up; proxy_http_version 1.1;
         proxy_set_header Connection \"\"; proxy_buffering off; }} }} }}"
    );
    fs::write(folder.join("nginx.conf"), configuration).unwrap();
    let child =
        bare_command("nginx", folder).args(["-e", "stderr", "-c"]).arg(folder.join("nginx.conf")).spawn();
    Server { child: child.expect("nginx must be on the PATH"), port }
}

pub(crate) fn litellm(folder: &Path, upstream: u16) -> Server {
    let model = json!({"model": "anthropic/made-up", "api_key": "dummy", "api_base": format!("http://127.0.0.1:{upstream}")});
    fs::write(
        folder.join("litellm.yaml"),
        json!({"model_list": [{"model_name": "claude-sonnet-4-6", "litellm_params": model}]}).to_string(),
    )
    .unwrap();
    let port = free_port();
    let mut command = bare_command("litellm", folder);
    command.args(["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", &port.to_string()]);
    command
        .env("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        .env("LITELLM_MASTER_KEY", "sk-made-up")
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Server { child: command.spawn().expect("litellm must be on the PATH"), port }
}
