//! Serving HTTP on loopback.

use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::header::HOST;
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::service::service_fn;
use hyper::{Request, Response, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::runtime::{Builder, Runtime};

/// Each open connection keeps a buffer of this size, which is also the limit on a request's headers.
const READ_BUFFER_BYTES: usize = 96 << 10;

/// A port on loopback, which is not served yet.
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    port: u16,
}

impl Listener {
    /// Takes this port, or any free one for 0.
    pub fn bind(port: u16) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        Ok(Self { port: socket.local_addr()?.port(), socket })
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Its address, as a URL without a path.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Serves until the runtime is dropped.
    pub fn serve<Answer, B>(
        self,
        respond: impl Fn(Request<Incoming>) -> Answer + Clone + Send + 'static,
    ) -> io::Result<Runtime>
    where
        Answer: Future<Output = Response<B>> + Send + 'static,
        B: Body<Data: Send, Error: Error + Send + Sync> + Send + 'static,
    {
        // This thread only moves bytes. Work that takes time belongs on another.
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        self.socket.set_nonblocking(true)?;
        let socket = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(self.socket)?
        };
        runtime.spawn(async move {
            loop {
                let Ok((stream, sender)) = socket.accept().await else {
                    // The process is out of file handles, until some connection ends.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                _ = stream.set_nodelay(true);
                let respond = respond.clone();
                let service = service_fn(move |mut request: Request<Incoming>| {
                    request.extensions_mut().insert(sender);
                    name_server_in_header(&mut request);
                    let answer = respond(request);
                    async { Ok::<_, Infallible>(answer.await) }
                });
                tokio::spawn(async move {
                    // AWS's SDK for JavaScript speaks HTTP/2 even without TLS.
                    let mut server = auto::Builder::new(TokioExecutor::new());
                    server.http1().auto_date_header(false).max_buf_size(READ_BUFFER_BYTES);
                    _ = server.serve_connection(TokioIo::new(stream), service).await;
                });
            }
        });
        Ok(runtime)
    }
}

/// HTTP/2 names the server in the request's URL. Handlers expect only a path there, and the server in `Host`.
fn name_server_in_header(request: &mut Request<Incoming>) {
    if request.version() != Version::HTTP_2 {
        return;
    }
    if let Some(Ok(server)) = request.uri().authority().map(|server| server.as_str().parse()) {
        request.headers_mut().insert(HOST, server);
    }
    if let Some(path) = request.uri().path_and_query().cloned() {
        *request.uri_mut() = path.into();
    }
}

/// Whether a request names this machine as its server. One from a web page whose own name leads here does not.
pub fn is_for_this_machine(head: &Parts) -> bool {
    let host = head.headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_local = |host: Authority| {
        !host.as_str().contains('@')
            && ["127.0.0.1", "localhost"].iter().any(|name| host.host().eq_ignore_ascii_case(name))
    };
    host.is_some_and(is_local) && head.uri.authority().is_none()
}
