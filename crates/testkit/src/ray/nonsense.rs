//! What a broken dashboard, or a stranger on its port, sends.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::Response;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Frame;

pub type Body = BoxBody<Bytes, Infallible>;

/// Where a redirect leads, on the same dashboard.
pub const ELSEWHERE: &str = "/elsewhere";

pub fn redirect() -> http::Result<Response<Body>> {
    Response::builder().status(307).header("location", ELSEWHERE).body(Body::default())
}

pub fn garbage() -> http::Result<Response<Body>> {
    let replies: [(u16, &[u8]); 9] = [
        (200, b""),
        (200, b"\xff\xfe\0\x1b[2J"),
        (200, b"[]"),
        (200, br#"{"status": 7, "logs": null}"#),
        (200, br#"{"status": "SUCCEEDED", "message": "cut"#),
        (200, b"<html>Welcome to nginx!</html>"),
        (404, b"404 page not found"),
        (500, b"\xc3\x28"),
        (503, b"no healthy upstream"),
    ];
    let (code, body) = replies[fastrand::usize(..replies.len())];
    Response::builder().status(code).body(Full::new(Bytes::from_static(body)).boxed())
}

pub fn endless() -> http::Result<Response<Body>> {
    Response::builder().status(if fastrand::bool() { 200 } else { 500 }).body(Endless.boxed())
}

/// Spaces, so that it could be the start of JSON.
struct Endless;

impl hyper::body::Body for Endless {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        static CHUNK: [u8; 64 << 10] = [b' '; _];
        Poll::Ready(Some(Ok(Frame::data(Bytes::from_static(&CHUNK)))))
    }
}
