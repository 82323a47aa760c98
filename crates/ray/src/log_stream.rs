//! A job's log as it grows. Ray sends it from its start on every connection, ten lines at a time.

use http::header::{CONNECTION, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use http::{HeaderValue, Method, StatusCode};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use rayward_core::ray::{Endpoint, RayError};
use tokio::io::AsyncReadExt;

use crate::exchange::{DELEGATED, Head};
use crate::jobs::job_path;
use crate::{Client, root_cause};

/// The key only guards against caches, and Ray's reply is never cached.
const KEY: &str = "cmF5d2FyZC1sb2ctdGFpbA==";

/// The log as it grows, over a WebSocket on which only Ray speaks.
pub struct LogStream {
    socket: TokioIo<Upgraded>,
    frames: Frames,
}

impl Client {
    pub async fn stream_log(&self, endpoint: &Endpoint, id: &str) -> Result<LogStream, RayError> {
        let head = Head { client: self, endpoint };
        let mut request = head.request(Method::GET, &job_path(id, "/logs/tail")?, "")?;
        let headers =
            [(CONNECTION, "Upgrade"), (UPGRADE, "websocket"), (SEC_WEBSOCKET_VERSION, "13"), (SEC_WEBSOCKET_KEY, KEY)];
        request.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        head.within(DELEGATED, async {
            let response = head.send(request).await?;
            if response.status() != StatusCode::SWITCHING_PROTOCOLS {
                return Err(RayError::Refused { status: response.status().as_u16(), message: "no WebSocket".into() });
            }
            let socket = hyper::upgrade::on(response).await.map_err(|it| RayError::Unreachable(root_cause(&it)))?;
            Ok(LogStream { socket: TokioIo::new(socket), frames: Frames::default() })
        })
        .await
    }
}

impl LogStream {
    /// `None` once the connection has ended, for whatever reason. Nothing is lost if the wait is given up.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        if self.frames.is_closed {
            return None;
        }
        let mut bytes = Vec::with_capacity(16 << 10);
        self.socket.read_buf(&mut bytes).await.ok().filter(|count| *count > 0)?;
        Some(self.frames.text_of(&bytes))
    }
}

/// Takes the text out of a server's frames (RFC 6455, section 5.2) as they arrive, holding none of it.
#[derive(Default)]
struct Frames {
    header: Vec<u8>,
    unread: u64,
    is_text: bool,
    is_closed: bool,
}

impl Frames {
    fn text_of(&mut self, mut bytes: &[u8]) -> Vec<u8> {
        let mut text = Vec::new();
        while let Some((first, rest)) = bytes.split_first().filter(|_| !self.is_closed) {
            if self.unread == 0 {
                self.header.push(*first);
                self.read_header();
                bytes = rest;
            } else {
                let (payload, rest) = bytes.split_at(bytes.len().min(self.unread.try_into().unwrap_or(usize::MAX)));
                text.extend_from_slice(if self.is_text { payload } else { &[] });
                self.unread -= payload.len() as u64;
                bytes = rest;
            }
        }
        text
    }

    fn read_header(&mut self) {
        const CLOSE: u8 = 8;
        let (opcode, length) = match self.header[..] {
            [first, length @ 0..=125] => (first, length.into()),
            [first, 126, high, low] => (first, u16::from_be_bytes([high, low]).into()),
            [first, 127, ref long @ ..] if long.len() == 8 => {
                (first, long.iter().fold(0, |length, byte| length << 8 | u64::from(*byte)))
            }
            // Only a client masks its frames.
            [_, 128..=255] => (CLOSE, 0),
            _ => return,
        };
        (self.unread, self.is_text, self.is_closed) = (length, opcode & 0xf < CLOSE, opcode & 0xf == CLOSE);
        self.header.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_of_every_size_give_their_text_however_they_arrive() {
        let (medium, long) = (vec![b'm'; 300], vec![b'l'; 70_000]);
        let wire: [&[u8]; 8] = [
            b"\x81\x02ab\x81\x00",
            b"\x89\x04ping",
            b"\x01\x7e\x01\x2c",
            &medium,
            b"\x80\x7f\0\0\0\0\0\x01\x11\x70",
            &long,
            b"\x88\x02\x03\xe8",
            b"\x81\x04late",
        ];
        for size in [1, 3, 1000, 100_000] {
            let mut frames = Frames::default();
            let text: Vec<u8> = wire.concat().chunks(size).flat_map(|chunk| frames.text_of(chunk)).collect();
            assert!(text == [b"ab", &medium[..], &long].concat() && frames.is_closed, "in chunks of {size}");
        }
    }
}
