//! A blocking HTTP/1.1 server with a thread per connection and one write per response, so that
//! the harness adds as little as it can to a call that takes a fraction of a millisecond.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::{Result, ensure};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

pub struct Request {
    pub path: String,
    pub amz_target: String,
    pub body: Vec<u8>,
}

pub fn response(status: &str, headers: &str, body: &str) -> Vec<u8> {
    let length = body.len();
    format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {length}\r\n\r\n{body}").into_bytes()
}

/// Listens on loopback until dropped.
pub struct Server {
    pub address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Server {
    /// `answer` returns a whole response, or nothing to leave the client waiting.
    pub fn start(
        tls: Option<Arc<ServerConfig>>,
        answer: impl Fn(Request) -> Vec<u8> + Clone + Send + 'static,
    ) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = Self {
            address: listener.local_addr()?,
            stopped: Arc::default(),
        };
        let stopped = server.stopped.clone();
        thread::spawn(move || {
            let sockets = listener.incoming().flatten();
            for socket in sockets.take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let (tls, answer) = (tls.clone(), answer.clone());
                // Every connection ends in an error, when its function is killed.
                thread::spawn(move || {
                    socket.set_nodelay(true)?;
                    match tls {
                        Some(tls) => {
                            let session = ServerConnection::new(tls)?;
                            converse(StreamOwned::new(session, socket), answer)
                        }
                        None => converse(socket, answer),
                    }
                });
            }
        });
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the accepting thread.
        let _ = TcpStream::connect(self.address);
    }
}

fn converse(stream: impl Read + Write, answer: impl Fn(Request) -> Vec<u8>) -> Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let response = answer(read_request(&mut stream)?);
        stream.get_mut().write_all(&response)?;
        stream.get_mut().flush()?;
    }
}

fn read_request(stream: &mut impl BufRead) -> Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        ensure!(stream.read_until(b'\n', &mut head)? > 0, "closed");
    }
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head)?;
    let header = |name| {
        let mut headers = request.headers.iter();
        let found = headers.find(|header| header.name.eq_ignore_ascii_case(name));
        found.and_then(|header| str::from_utf8(header.value).ok())
    };
    let mut body = vec![0; header("content-length").unwrap_or("0").parse()?];
    stream.read_exact(&mut body)?;
    Ok(Request {
        path: request.path.unwrap_or_default().to_owned(),
        amz_target: header("x-amz-target").unwrap_or_default().to_owned(),
        body,
    })
}
