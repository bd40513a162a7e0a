//! Serving HTTP on loopback.

use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::runtime::{Builder, Runtime};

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
                    let answer = respond(request);
                    async { Ok::<_, Infallible>(answer.await) }
                });
                tokio::spawn(
                    http1::Builder::new()
                        .auto_date_header(false)
                        .serve_connection(TokioIo::new(stream), service),
                );
            }
        });
        Ok(runtime)
    }
}
