//! What all calls share: the transport, and the limits on memory.

use tokio::sync::Semaphore;

use crate::transport::Transport;

/// How many large replies are held in memory at once, across all heads.
const LARGE_REPLIES: usize = 4;
/// Ray declares each reply's length. A reply without one may never end, so those get a separate limit.
const LARGE_STREAMS: usize = 2;

pub struct Client {
    pub(crate) transport: Box<dyn Transport>,
    pub(crate) large_replies: Semaphore,
    pub(crate) large_streams: Semaphore,
}

impl Client {
    pub fn new(transport: impl Transport + 'static) -> Self {
        let (large_replies, large_streams) = (Semaphore::new(LARGE_REPLIES), Semaphore::new(LARGE_STREAMS));
        Self { transport: Box::new(transport), large_replies, large_streams }
    }
}
