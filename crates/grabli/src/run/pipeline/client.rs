//! One HTTP connection to the gateway, with full control of the bytes on it.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};

use grabli_wire::http::{Reader, Reply};

pub struct Client(TcpStream, Reader<Reply>);

impl Client {
    pub fn connect(to: SocketAddr) -> io::Result<Self> {
        let socket = TcpStream::connect(to)?;
        socket.set_nodelay(true)?;
        Ok(Self(socket, Reader::default()))
    }

    pub fn post(&mut self, device: &str, stream: &str, body: &[u8]) -> io::Result<Reply> {
        self.call(&format!("POST /v1/devices/{device}/streams/{stream}"), "", body)
    }

    pub fn call(&mut self, line: &str, headers: &str, body: &[u8]) -> io::Result<Reply> {
        // A refusal may come before all is written, and is still there to be read.
        let _ = self.send(&Self::request(line, headers, body));
        self.reply()
    }

    /// `line` is `METHOD PATH`, and each of `headers` ends in CRLF.
    pub fn request(line: &str, headers: &str, body: &[u8]) -> Vec<u8> {
        let length = body.len();
        let head = format!(
            "{line} HTTP/1.1\r\nHost: gateway\r\n{headers}Content-Length: {length}\r\n\r\n"
        );
        [head.as_bytes(), body].concat()
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    pub fn reply(&mut self) -> io::Result<Reply> {
        loop {
            match self.1.next_reply(false, false).map_err(io::Error::other)? {
                Some(reply) => return Ok(reply),
                None => self.1.push(&receive(&self.0)?),
            }
        }
    }
}

pub(super) fn receive(mut socket: &TcpStream) -> io::Result<Vec<u8>> {
    let mut buffer = [0; 4096];
    match socket.read(&mut buffer)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        length => Ok(buffer[..length].into()),
    }
}
