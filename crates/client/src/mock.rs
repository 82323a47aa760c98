//! An API server that a test plays by hand, in memory, so that the clock can be paused.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use hyper::body::Frame;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::api::Api;

pub struct Server(mpsc::UnboundedReceiver<Call>);

pub struct Call {
    /// The method and the URL.
    pub line: String,
    pub headers: HeaderMap,
    pub body: Value,
    reply: oneshot::Sender<Response<Chunks>>,
}

/// A response's body, which ends when this is dropped.
pub struct Stream(mpsc::UnboundedSender<Bytes>);
struct Chunks(mpsc::UnboundedReceiver<Bytes>);

pub fn server() -> (Api, Server) {
    let (calls, received) = mpsc::unbounded_channel();
    let service = tower::service_fn(move |request: Request<kube::client::Body>| {
        let calls = calls.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
            let (reply, response) = oneshot::channel();
            let _ =
                calls.send(Call { line: format!("{} {}", head.method, head.uri), headers: head.headers, body, reply });
            response.await
        }
    });
    (Api(kube::Client::new(service, "default")), Server(received))
}

impl Server {
    pub async fn next(&mut self) -> Call {
        self.try_next().await.expect("another request")
    }

    /// `None` once the client is gone.
    pub async fn try_next(&mut self) -> Option<Call> {
        self.0.recv().await
    }

    #[track_caller]
    pub fn expect(&mut self, part: &str) -> impl Future<Output = Call> {
        let caller = std::panic::Location::caller();
        async move {
            let call = self.next().await;
            assert!(call.line.contains(part), "{caller}: expected {part} in {}", call.line);
            call
        }
    }
}

impl Call {
    pub fn reply(self, status: u16, body: impl ToString) {
        self.respond(status, ("content-type", "application/json")).send(body);
    }

    pub fn stream(self) -> Stream {
        self.respond(200, ("content-type", "application/json"))
    }

    pub fn respond(self, status: u16, (header, value): (&str, &str)) -> Stream {
        let (sender, chunks) = mpsc::unbounded_channel();
        let _ = self.reply.send(Response::builder().status(status).header(header, value).body(Chunks(chunks)).unwrap());
        Stream(sender)
    }
}

impl Stream {
    pub fn send(&self, chunk: impl ToString) {
        let _ = self.0.send(chunk.to_string().into());
    }
}

impl hyper::body::Body for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(context).map(|chunk| chunk.map(Frame::data).map(Ok))
    }
}
