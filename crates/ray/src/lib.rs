//! Turns the planners' [`RayRequest`]s into HTTP calls to Ray's dashboard.
//!
//! Users' code runs next to the dashboard, so nothing that it sends is trusted: every request has a deadline, every
//! body a limit, and no redirect is followed.

mod exchange;
mod jobs;
mod json;
mod log_file;
mod log_stream;
mod log_tail;
mod message;
mod package;
mod pods;
mod serve;
mod session;
mod state;
mod supervisor;
mod transport;

use rayward_core::ray::{RayCall, RayError, RayReply, RayRequest};
use tokio::sync::Semaphore;

use self::exchange::Head;
pub use self::log_file::LogReader;
pub use self::log_stream::LogStream;
pub use self::message::root_cause;
pub use self::transport::{Body, BoxError, Direct, Sending, Transport};

/// How many large replies are held in memory at once, across all heads.
const LARGE_REPLIES: usize = 4;
/// Ray declares each reply's length. Replies that do not may have no end, and must not keep Ray's waiting.
const LARGE_STREAMS: usize = 2;

pub struct Client {
    transport: Box<dyn Transport>,
    large_replies: Semaphore,
    large_streams: Semaphore,
}

impl Client {
    pub fn new(transport: impl Transport + 'static) -> Self {
        let (large_replies, large_streams) = (Semaphore::new(LARGE_REPLIES), Semaphore::new(LARGE_STREAMS));
        Self { transport: Box::new(transport), large_replies, large_streams }
    }

    pub async fn call(&self, request: &RayRequest) -> Result<RayReply, RayError> {
        let head = Head { client: self, endpoint: &request.endpoint };
        match &request.call {
            RayCall::Job { id } => head.job(id).await,
            RayCall::Session => head.healthy_session().await.map(RayReply::Session),
            RayCall::Submit { session, body } => head.submit(session, body).await,
            RayCall::Stop { id, session } => head.stop(id, session.as_deref()).await,
            RayCall::LogTail { id, bytes } => head.log_tail(id, *bytes).await.map(RayReply::Text),
            RayCall::IdleNodes => head.idle_nodes().await.map(RayReply::IdleNodes),
            RayCall::PodOf { node } => head.pod_of(node).await.map(RayReply::Text),
            RayCall::Activity => head.activity().await.map(RayReply::Activity),
            RayCall::ServeStatus => head.serve_status().await.map(RayReply::Serve),
            RayCall::ServeDeploy { body } => head.serve_deploy(body).await.map(|()| RayReply::Done),
            RayCall::ServeProxyHealth => head.serve_proxy_health().await.map(|()| RayReply::Done),
        }
    }
}
